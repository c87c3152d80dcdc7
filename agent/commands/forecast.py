"""`vitalmend forecast`"""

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
    """Forecast the hour of glucose after each reading, as CSV on standard output."""
    vitalmend.forecast(files, out=sys.stdout.buffer, **as_keywords(settings))
