"""`vitalmend fill`"""

import sys
from pathlib import Path

import click

from vitalmend.agent.arguments import files_argument
from vitalmend.agent.settings.engine import FillSettings
from vitalmend.agent.settings.files import FileSettings
from vitalmend.agent.settings.flags import with_settings


class _Settings(FileSettings, FillSettings):
    pass


@click.command()
@files_argument
@with_settings(_Settings)
def command(files: tuple[Path, ...], settings: _Settings) -> None:
    """Fill the gaps in whole recordings, as CSV on standard output."""
    from vitalmend.agent.recordings import read_series
    from vitalmend.stream.offline.filling import fill_series
    from vitalmend.stream.offline.table import filled_table

    filler = settings.build_filler()
    series = read_series(settings, files)
    table = filled_table(series, fill_series(series, filler, settings.max_gap))
    for rows in range(0, len(table), 100_000):
        text = table.slice(rows, 100_000).write_csv(include_header=rows == 0)
        sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
