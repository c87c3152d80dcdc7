"""`vitalmend embed`"""

import sys
from pathlib import Path

import click

import vitalmend
from vitalmend.agent.arguments import as_keywords, files_argument
from vitalmend.agent.library.options import EmbedSettings
from vitalmend.agent.settings.flags import with_settings


@click.command()
@files_argument
@click.option("--last", is_flag=True, help="One per subject, at its last reading.")
@with_settings(EmbedSettings)
def command(files: tuple[Path, ...], last: bool, settings: EmbedSettings) -> None:
    """Print the hourly glucose embeddings of recordings, as JSON Lines."""
    vitalmend.embed(files, out=sys.stdout.buffer, last=last, **as_keywords(settings))
