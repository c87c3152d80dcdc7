"""What a caller gave, read into a recording, and the way back for its results."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

import polars as pl

from vitalmend.agent.library.frames import Frame, is_pandas
from vitalmend.agent.library.options import AnyPath, Note, warn
from vitalmend.agent.settings.files import FileSettings, skipped_lines
from vitalmend.stream.inputs.files import read_files
from vitalmend.stream.messages import Rejected
from vitalmend.stream.offline.series import Series, clean
from vitalmend.stream.offline.zones import Zones
from vitalmend.stream.readings import InputError
from vitalmend.stream.text import spreadsheet_text

if TYPE_CHECKING:
    import pandas as pd

PathsOrPolars: TypeAlias = AnyPath | Sequence[AnyPath] | pl.DataFrame
Data: TypeAlias = "PathsOrPolars | pd.DataFrame"
Table: TypeAlias = "pl.DataFrame | pd.DataFrame"
Out: TypeAlias = AnyPath | BinaryIO

_ROWS_PER_WRITE = 100_000


class Given:
    def __init__(self, data: Data, settings: FileSettings, on_note: Note | None) -> None:
        options = settings.read_options()
        self.note = on_note or warn
        self.paths: list[Path] = []
        self._frame = None
        if isinstance(data, pl.DataFrame) or is_pandas(data):
            self._frame = Frame(data, dict(options.columns))
        else:
            self.paths = _paths(data)
        self.recording = read_files([self._frame.table] if self._frame else self.paths, options)
        self.zones = Zones(self.recording, settings.zone)
        self.skipped: list[Rejected] = []
        for note in self.recording.notes:
            self.note(note)
        self.skip(self.recording.rejected)
        if self.recording.readings.is_empty():
            raise self.nothing_usable()

    def skip(self, rejected: Sequence[Rejected]) -> None:
        self.skipped += rejected
        for line in skipped_lines(rejected):
            self.note(line)

    def nothing_usable(self) -> InputError:
        return InputError(f"no usable reading in {', '.join(map(str, self.paths)) or 'the frame'}")

    def series(self) -> list[Series]:
        series, rejected = clean(self.recording)
        self.skip(rejected)
        if not series:
            raise self.nothing_usable()
        return series

    def table(self, result: pl.DataFrame) -> Table:
        """A result whose times are in UTC, as the kind of table that went in."""
        result = self.zones.restored(result)
        return self._frame.like_it(result) if self._frame else result

    def table_or_csv(self, result: pl.DataFrame, out: Out | None) -> "Table | None":
        if out is None:
            return self.table(result)
        safe = {name: spreadsheet_text(name) for name in result["subject"].unique()}
        with self.opened(out) as file:
            for first in range(0, max(len(result), 1), _ROWS_PER_WRITE):
                rows = self.zones.spelled(result.slice(first, _ROWS_PER_WRITE))
                rows = rows.with_columns(pl.col("subject").replace(safe))
                file.write(rows.write_csv(include_header=first == 0).encode())
        return None

    @contextmanager
    def opened(self, out: Out) -> Iterator[BinaryIO]:
        if isinstance(out, str | os.PathLike):
            self.check_survives(Path(out))
            with Path(out).open("wb") as file:
                yield file
        else:
            yield out
            out.flush()

    def check_survives(self, output: Path) -> None:
        if any(path.resolve() == output.resolve() for path in self.paths):
            raise OverwriteError(f"{output} would be overwritten: choose another --out")


class OverwriteError(InputError):
    """A result would replace the file that it was made from."""


def _paths(data: object) -> list[Path]:
    paths = data if isinstance(data, list | tuple) else [data]
    if not paths or not all(isinstance(path, str | os.PathLike) and path for path in paths):
        raise InputError("give a path, a list of paths, a pandas DataFrame or a Polars DataFrame")
    return [Path(path) for path in paths]
