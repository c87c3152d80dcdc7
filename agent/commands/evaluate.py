"""`vitalmend evaluate`."""

from vitalmend.agent.commands.train import NeedsTrainExtra
from vitalmend.agent.commands.train.cair import evaluate_cair
from vitalmend.agent.commands.train.ter import evaluate_ter

command = NeedsTrainExtra(
    "evaluate", [evaluate_cair, evaluate_ter], help="Score a model on held-out people."
)
