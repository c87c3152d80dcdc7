"""Writes results to a file as they are made, so that a large one is never in memory whole."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import BinaryIO, TypeAlias

import polars as pl

from vitalmend.agent.library.options import AnyPath
from vitalmend.stream.offline.zones import Zones
from vitalmend.stream.readings import InputError
from vitalmend.stream.text import spreadsheet_text

Out: TypeAlias = AnyPath | BinaryIO

_ROWS_PER_WRITE = 100_000


class OverwriteError(InputError):
    """A result would replace the file that it was made from."""


def check_not_an_input(output: Path, inputs: Sequence[Path]) -> None:
    if any(path.resolve() == output.resolve() for path in inputs):
        raise OverwriteError(f"{output} would be overwritten: choose another --out")


def write(pieces: Iterator[bytes], out: Out, inputs: Sequence[Path]) -> None:
    """A path is opened only once there is a first piece, so bad input leaves it as it was."""
    if isinstance(out, str | os.PathLike):
        check_not_an_input(Path(out), inputs)
        first = next(pieces, b"")
        with Path(out).open("wb") as file:
            file.writelines(chain([first], pieces))
    else:
        for piece in pieces:
            out.write(piece)
        out.flush()


def as_csv(tables: Iterable[pl.DataFrame], zones: Zones) -> Iterator[bytes]:
    # One table behind, so that a small input's notes all come before what `head` may cut short.
    behind = (table for table, _ in pairwise(chain(tables, [pl.DataFrame()])))
    slices = (rows for table in behind for rows in table.iter_slices(_ROWS_PER_WRITE))
    for place, rows in enumerate(slices):
        safe = {name: spreadsheet_text(name) for name in rows["subject"].unique()}
        spelled = zones.spelled(rows).with_columns(pl.col("subject").replace(safe))
        spelled.write_csv(text := io.BytesIO(), include_header=place == 0)
        yield text.getvalue()
