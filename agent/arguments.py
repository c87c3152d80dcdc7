"""Arguments and options that several commands take."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from vitalmend.agent.settings.flags import Settings

EXISTING_PATH = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

files_argument = click.argument(
    "files",
    nargs=-1,
    required=True,
    metavar="FILE...",
    type=click.Path(exists=True, allow_dash=True, path_type=Path),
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


def as_keywords(settings: "Settings", of: "type[Settings] | None" = None) -> dict[str, Any]:
    """A command's settings as the library's keyword arguments. Notes go to standard error."""
    names = (of or type(settings)).model_fields.keys() & settings.model_fields_set
    keywords = {name: getattr(settings, name) for name in names}
    return keywords | {"on_note": partial(click.echo, err=True)}
