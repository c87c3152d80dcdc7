"""`vitalmend train`."""

from vitalmend.agent.commands.train.cair import train_cair
from vitalmend.agent.commands.train.forecast import train_forecast
from vitalmend.agent.commands.train.options import NeedsTrainExtra
from vitalmend.agent.commands.train.ter import train_ter

command = NeedsTrainExtra(
    "train", [train_cair, train_forecast, train_ter], help="Train a model on recordings."
)
