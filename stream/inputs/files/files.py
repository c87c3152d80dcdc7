"""From paths to one recording: which files are read, and in what order their rows play."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from vitalmend.stream.inputs.files import fingersticks
from vitalmend.stream.inputs.files.clock import place
from vitalmend.stream.inputs.files.finding import files_under
from vitalmend.stream.inputs.files.formats import parts_of
from vitalmend.stream.inputs.files.options import ReadOptions
from vitalmend.stream.inputs.files.overlaps import with_files_as_sources
from vitalmend.stream.inputs.files.source import (
    NotARecordingError,
    OtherPartError,
    Source,
    as_draft,
)
from vitalmend.stream.inputs.files.subjects import Drafts, with_subjects
from vitalmend.stream.inputs.files.usability import check_usable
from vitalmend.stream.inputs.recording import FAULTS, SCHEMA, Recording
from vitalmend.stream.readings import InputError
from vitalmend.stream.signals import GLUCOSE

_DEFAULTS = ReadOptions()
_IS_FAULT = pl.col("fault").is_not_null()


@dataclass
class FileRecording(Recording):
    notes: list[str] = field(default_factory=list)  # what else was left out or assumed


def read_files(
    inputs: Sequence[Path | pl.DataFrame],
    options: ReadOptions = _DEFAULTS,
    tolerated: Container[str] = (),
) -> FileRecording:
    """Read files, folders, archives, frames and `Path("-")`, which is standard input.

    Unusable rows go to `rejected`. Raises `InputError` for an input that cannot be read, or
    most of whose rows are unusable for reasons that are not `tolerated`.
    """
    recording = FileRecording(SCHEMA.to_frame())
    parts: Drafts = []
    for source, draft in with_subjects(_drafts(inputs, options, recording.notes)):
        rows = place(draft, source).with_columns(origin=pl.lit(source.origin))
        if options.unit:
            unstated = pl.when(pl.col("signal") == GLUCOSE.name).then(pl.lit(options.unit))
            rows = rows.with_columns(pl.col("unit").fill_null(unstated))
        check_usable(_without_faults(rows), source, tolerated)
        parts.append((source, rows.select(*SCHEMA, "fault")))
        recording.rejected += sorted(source.rejected, key=lambda rejected: rejected.offset)
        recording.notes += source.notes
    parts = with_files_as_sources(parts)
    by_time = [rows for source, rows in parts if not source.in_file_order]
    by_row = [rows for source, rows in parts if source.in_file_order]
    in_time_order = [pl.concat(by_time).sort("time", maintain_order=True)] if by_time else []
    rows = pl.concat([*in_time_order, *by_row])
    if rows["arrived"].count():
        rows = rows.sort(pl.coalesce("arrived", "time"), maintain_order=True)
    recording.readings = _without_faults(rows).drop("fault")
    if rows["fault"].count():
        faults = rows.with_row_index("place").filter(_IS_FAULT)
        recording.faults = faults.with_columns(detail="fault").select(*FAULTS).cast(FAULTS)
    return recording


def _without_faults(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.remove(_IS_FAULT) if rows["fault"].count() else rows


def _drafts(
    inputs: Sequence[Path | pl.DataFrame], options: ReadOptions, notes: list[str]
) -> Drafts:
    drafts: Drafts = []
    for frame in (given for given in inputs if isinstance(given, pl.DataFrame)):
        from vitalmend.stream.inputs.files.tables import read_frame

        source = Source(Path("frame"), options)
        drafts.append((source, as_draft(read_frame(frame, source))))
    paths = [given for given in inputs if isinstance(given, Path)]
    unread: list[tuple[Source, NotARecordingError]] = []
    for file in files_under(paths, notes):
        before, errors = len(drafts), []
        for source, read in parts_of(file, options):
            try:
                drafts.append((source, as_draft(read())))
            except NotARecordingError as error:
                errors.append(error)
                unread.append((source, error))
        is_unknown = errors and not isinstance(errors[0], OtherPartError)
        if file.was_named and is_unknown and len(drafts) == before:
            raise errors[0]
        notes += (f"passed over {error}" for error in errors)
    if not drafts:
        where = ", ".join(map(str, paths))
        raise InputError("; ".join([f"no recording in {where}", *notes[:3]]))
    if len(drafts) + len(unread) > 1:
        drafts = _without_fingerstick_files(drafts, notes)
        _check_none_greater(unread, drafts)
    return drafts


def _glucose_rows(draft: pl.DataFrame) -> int:
    return int((draft["signal"] == GLUCOSE.name).sum())


def _without_fingerstick_files(drafts: Drafts, notes: list[str]) -> Drafts:
    """A plain table called fingersticks.csv looks like the sensor's file that lies beside it."""
    meters = [
        source
        for source, draft in drafts
        if not source.is_from_sensor
        and fingersticks.is_named_so(source.sheet or source.path.stem)
        and _glucose_rows(draft) == draft.height
    ]
    kept = [(source, draft) for source, draft in drafts if source not in meters]
    if not meters or not any(_glucose_rows(draft) for _, draft in kept):
        return drafts
    notes += (f"passed over {source.title}: its name says fingersticks" for source in meters)
    return kept


def _check_none_greater(unread: list[tuple[Source, NotARecordingError]], drafts: Drafts) -> None:
    """A table that may be the sensor's is never passed over for a smaller one."""
    for source, error in unread:
        rows = source.unread_glucose_rows
        if rows and rows > max(_glucose_rows(draft) for _, draft in drafts):
            raise InputError(
                f"{error}. It has more glucose than any file that can be read, so it is not "
                "passed over: to do without it, name the other files"
            )
