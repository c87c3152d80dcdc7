"""What a caller gave, read into a recording, and the way back for its results."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, TypeAlias

import polars as pl

from vitalmend.agent.library.frames import Frame, is_pandas
from vitalmend.agent.library.options import AnyPath, Note, warn
from vitalmend.agent.settings.files import FileSettings, Skipped
from vitalmend.stream.inputs.files import SENDERS_FAULTS, FileRecording, read_files, read_in_groups
from vitalmend.stream.inputs.recording import Recording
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

_VALUES_PER_GROUP = 100_000
_ROWS_PER_WRITE = 100_000


class Cleaned(NamedTuple):
    recording: Recording
    series: list[Series]
    rejected: list[Rejected]


class Given:
    def __init__(self, data: Data, settings: FileSettings, on_note: Note | None) -> None:
        self.note = on_note or warn
        self.zones = Zones(settings.zone)
        self._options = settings.read_options()
        self._skipped = Skipped()
        self._frame: Frame | None = None
        self._paths: list[Path] = []
        if isinstance(data, pl.DataFrame) or is_pandas(data):
            self._frame = Frame(data, self._options)
        else:
            self._paths = _paths(data)
        self._inputs = [self._frame.table] if self._frame else self._paths

    def recording(self) -> Recording:
        """For the live engine, which raises `data_fault` for what a sender got wrong."""
        recording = self._noted(read_files(self._inputs, self._options, SENDERS_FAULTS))
        self._skipped.add(recording.rejected)
        self._explain_skipped()
        if recording.readings.is_empty() and recording.faults.is_empty():
            raise self._nothing_usable()
        return recording

    def groups(self) -> Iterator[Cleaned]:
        """A few subjects at a time, so that a large cohort is never in memory at once."""
        usable, on_standby = False, 0
        groups = read_in_groups(self._inputs, self._options, values=_VALUES_PER_GROUP)
        for recording in map(self._noted, groups):
            series, unusable = clean(recording)
            rejected = recording.rejected + unusable
            self._skipped.add(rejected)
            usable |= bool(series)
            on_standby += sum(one.on_standby for one in series)
            yield Cleaned(recording, series, rejected)
        self._explain_skipped()
        if on_standby:
            self.note(f"left out a second sensor's readings, where another led: {on_standby:,}")
        if not usable:
            raise self._nothing_usable()

    def series(self) -> list[Series]:
        return [one for group in self.groups() for one in group.series]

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
        if any(path.resolve() == output.resolve() for path in self._paths):
            raise OverwriteError(f"{output} would be overwritten: choose another --out")

    def _noted(self, recording: FileRecording) -> Recording:
        self.zones.learn(recording)
        for note in recording.notes:
            self.note(note)
        return recording

    def _explain_skipped(self) -> None:
        for line in self._skipped.lines():
            self.note(line)

    def _nothing_usable(self) -> InputError:
        return InputError(f"no usable reading in {', '.join(map(str, self._paths)) or 'the frame'}")


class OverwriteError(InputError):
    """A result would replace the file that it was made from."""


def _paths(data: object) -> list[Path]:
    given: list[Any] = list(data) if isinstance(data, list | tuple) else [data]
    if not given or not all(isinstance(path, str | os.PathLike) and path for path in given):
        raise InputError("give a path, a list of paths, a pandas DataFrame or a Polars DataFrame")
    paths = [Path(path) for path in given]
    try:
        for path in paths:
            path.exists()
    except OSError as error:  # such as a file's content in place of its name
        raise InputError(f"a path cannot be used: {error.strerror}") from None
    return paths
