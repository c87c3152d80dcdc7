"""Reads each file or sheet, and decides which of them may be passed over."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from vitalmend.stream.inputs.files import fingersticks
from vitalmend.stream.inputs.files.finding import files_under
from vitalmend.stream.inputs.files.formats import parts_of
from vitalmend.stream.inputs.files.held_rows import HeldRows
from vitalmend.stream.inputs.files.options import ReadOptions
from vitalmend.stream.inputs.files.source import (
    Content,
    Folded,
    NotARecordingError,
    OtherPartError,
    Source,
    as_draft,
)
from vitalmend.stream.readings import InputError
from vitalmend.stream.signals import GLUCOSE

_MOST_PLAIN_CELLS = 6_000_000


@dataclass(eq=False)
class Part:
    """One file, sheet or frame."""

    source: Source
    held: HeldRows
    draft_of: Callable[[pl.DataFrame, Source], pl.DataFrame]  # of some subjects' rows
    values_per_row: int

    @cached_property
    def signals(self) -> Counter[str]:
        draft = self.draft_of(self.held.rows(), self.source.unrecorded())
        return Counter(dict(draft["signal"].value_counts().iter_rows()))


class _Holder:
    """Makes parts. With `compresses`, all but their first rows are held compressed."""

    def __init__(self, compresses: bool) -> None:
        self._compresses = compresses
        self._cells = 0

    def part(self, source: Source, content: Content) -> Part:
        if not isinstance(content, Folded):
            content = Folded([as_draft(content)], lambda draft, _: draft)
        held = HeldRows()
        for rows in content.slices:
            self._cells += rows.height * rows.width
            held.append(rows, self._compresses and self._cells > _MOST_PLAIN_CELLS)
        return Part(source, held, content.draft_of, content.values_per_row)


def read_parts(
    inputs: Sequence[Path | pl.DataFrame], options: ReadOptions, notes: list[str], compresses: bool
) -> list[Part]:
    parts = []
    for frame in (given for given in inputs if isinstance(given, pl.DataFrame)):
        from vitalmend.stream.inputs.files.typed_tables import read_frame

        source = Source(Path("frame"), options)
        parts.append(_Holder(compresses=False).part(source, read_frame(frame, source)))
    paths = [given for given in inputs if isinstance(given, Path)]
    unread: list[tuple[Source, NotARecordingError]] = []
    holder = _Holder(compresses)
    for file in files_under(paths, notes):
        before, errors = len(parts), []
        for source, read in parts_of(file, options):
            try:
                parts.append(holder.part(source, read()))
            except NotARecordingError as error:
                errors.append(error)
                unread.append((source, error.with_traceback(None)))
        is_unknown = errors and not isinstance(errors[0], OtherPartError)
        if file.was_named and is_unknown and len(parts) == before:
            raise errors[0]
        notes += (f"passed over {error}" for error in errors)
    if not parts:
        where = ", ".join(map(str, paths))
        raise InputError("; ".join([f"no recording in {where}", *notes[:3]]))
    parts = _without_fingersticks(parts, notes)
    _check_none_greater(unread, parts)
    return parts


def _without_fingersticks(parts: list[Part], notes: list[str]) -> list[Part]:
    """A plain table called fingersticks.csv looks like the sensor's file that lies beside it."""
    meters = [
        part
        for part in parts
        if not part.source.is_from_sensor
        and fingersticks.is_named_so(part.source.sheet or part.source.path.stem)
        and part.signals.keys() == {GLUCOSE.name}
    ]
    kept = [part for part in parts if part not in meters]
    if not meters or not any(part.signals[GLUCOSE.name] for part in kept):
        return parts
    notes += (f"passed over {part.source.title}: its name says fingersticks" for part in meters)
    return kept


def _check_none_greater(unread: list[tuple[Source, NotARecordingError]], parts: list[Part]) -> None:
    """A table that may be the sensor's is never passed over for a smaller one."""
    for source, error in unread:
        rows = source.unread_glucose_rows
        if rows and all(rows > part.signals[GLUCOSE.name] for part in parts):
            raise InputError(
                f"{error}. It has more glucose than any file that can be read, so it is not "
                "passed over: to do without it, name the other files"
            )
