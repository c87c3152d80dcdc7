"""Arguments and options that several commands take."""

from pathlib import Path

import click

EXISTING_PATH = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

files_argument = click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=EXISTING_PATH
)
data_argument = click.argument("data", type=EXISTING_PATH)
model_out_option = click.option(
    "--out", type=FOLDER, required=True, help="The folder to give to --model-dir."
)
training_device_option = click.option(
    "--device",
    type=click.Choice(["cpu", "cuda"]),
    default="cpu",
    show_default=True,
    help="Where to train.",
)
