"""`vitalmend evaluate`."""

from agent.cair_commands import evaluate_cair
from agent.commands.train import NeedsTrainExtra
from agent.ter_commands import evaluate_ter

command = NeedsTrainExtra(
    "evaluate", [evaluate_cair, evaluate_ter], help="Score a model on held-out people."
)
