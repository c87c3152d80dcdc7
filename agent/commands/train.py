"""`vitalmend train`."""

import click

from agent.cair_commands import train_cair
from agent.ter_commands import train_ter

command = click.Group("train", [train_cair, train_ter], help="Train a model on a data folder.")
