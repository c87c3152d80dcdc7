"""`vitalmend fill`"""

import sys
from pathlib import Path

import click

import vitalmend
from vitalmend.agent.arguments import as_keywords, files_argument
from vitalmend.agent.library.options import FillSettings
from vitalmend.agent.settings.flags import with_settings


@click.command()
@files_argument
@with_settings(FillSettings)
def command(files: tuple[Path, ...], settings: FillSettings) -> None:
    """Fill the gaps in whole recordings, as CSV on standard output. - reads standard input."""
    vitalmend.fill(files, out=sys.stdout.buffer, **as_keywords(settings))
