"""`vitalmend evaluate`."""

from agent.cair_commands import evaluate_cair
from agent.commands.train import NeedsTrainExtra

command = NeedsTrainExtra(
    "evaluate", [evaluate_cair], help="Score a model on held-out people."
)
