"""`vitalmend evaluate`."""

from vitalmend.agent.commands.evaluate.cair import evaluate_cair
from vitalmend.agent.commands.evaluate.forecast import evaluate_forecast, evaluate_intervals
from vitalmend.agent.commands.evaluate.ter import evaluate_ter
from vitalmend.agent.commands.train.options import NeedsTrainExtra

command = NeedsTrainExtra(
    "evaluate",
    [evaluate_cair, evaluate_forecast, evaluate_intervals, evaluate_ter],
    help="Score a model on held-out people.",
)
