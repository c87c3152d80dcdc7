"""What a caller gave, read into a recording, and the way back for its results."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import polars as pl

from vitalmend.agent.library.frames import Frame, is_pandas
from vitalmend.agent.library.options import AnyPath, Note, warn
from vitalmend.agent.library.writing import Out, as_csv, write
from vitalmend.agent.settings.files import FileSettings
from vitalmend.stream.inputs.files import SENDERS_FAULTS, FileRecording, read_files, read_in_groups
from vitalmend.stream.inputs.recording import Recording
from vitalmend.stream.inputs.skipped import Skipped
from vitalmend.stream.messages import Rejected
from vitalmend.stream.offline.series import Series, clean
from vitalmend.stream.offline.zones import Zones
from vitalmend.stream.readings import InputError
from vitalmend.stream.signals import GLUCOSE

if TYPE_CHECKING:
    import pandas as pd

PathsOrPolars: TypeAlias = AnyPath | Sequence[AnyPath] | pl.DataFrame
Data: TypeAlias = "PathsOrPolars | pd.DataFrame"
Table: TypeAlias = "pl.DataFrame | pd.DataFrame"

_VALUES_PER_GROUP = 100_000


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
        self.paths: list[Path] = []
        if isinstance(data, pl.DataFrame) or is_pandas(data):
            self._frame = Frame(data, self._options)
        else:
            self.paths = _paths(data)
        self._inputs = [self._frame.table] if self._frame else self.paths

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

    def series(self) -> Iterator[list[Series]]:
        """Those of each group that has any."""
        return (group.series for group in self.groups() if group.series)

    def glucose(self, needed_for: str) -> Iterator[list[Series]]:
        found = False
        for series in self.series():
            if glucose := [one for one in series if one.signal == GLUCOSE.name]:
                found = True
                yield glucose
        if not found:
            raise InputError(f"{needed_for} are of glucose, and there is none in this data")

    def table(self, result: pl.DataFrame) -> Table:
        """A result whose times are in UTC, as the kind of table that went in."""
        result = self.zones.restored(result)
        return self._frame.like_it(result) if self._frame else result

    def table_or_csv(self, results: Iterable[pl.DataFrame], out: Out | None) -> "Table | None":
        if out is None:
            return self.table(pl.concat(list(results)))
        write(as_csv(results, self.zones), out, self.paths)
        return None

    def _noted(self, recording: FileRecording) -> Recording:
        self.zones.learn(recording)
        for note in recording.notes:
            self.note(note)
        return recording

    def _explain_skipped(self) -> None:
        for line in self._skipped.lines():
            self.note(line)

    def _nothing_usable(self) -> InputError:
        return InputError(f"no usable reading in {', '.join(map(str, self.paths)) or 'the frame'}")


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
