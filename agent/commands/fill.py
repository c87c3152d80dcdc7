"""`vitalmend fill`"""

import sys
from pathlib import Path

import click

from agent.arguments import files_argument
from agent.engine_settings import FillSettings
from agent.file_settings import FileSettings
from agent.flags import with_settings


class _Settings(FileSettings, FillSettings):
    pass


@click.command()
@files_argument
@with_settings(_Settings)
def command(files: tuple[Path, ...], settings: _Settings) -> None:
    """Fill the gaps in whole recordings, as CSV on standard output."""
    from agent.recordings import read_series
    from stream.csv_output import filled_table
    from stream.filling import fill_series

    filler = settings.build_filler()
    series = read_series(settings, files)
    table = filled_table(series, fill_series(series, filler, settings.max_gap))
    for rows in range(0, len(table), 100_000):
        text = table.slice(rows, 100_000).write_csv(include_header=rows == 0)
        sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
