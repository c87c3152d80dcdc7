"""From paths to one recording: which files are read, and in what order their rows play."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from vitalmend.stream.inputs.files.clock import place
from vitalmend.stream.inputs.files.options import ReadOptions
from vitalmend.stream.inputs.files.overlaps import Placed, with_files_as_sources
from vitalmend.stream.inputs.files.parts import Part, read_parts
from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.inputs.files.subjects import name_subjects
from vitalmend.stream.inputs.files.usability import Usability
from vitalmend.stream.inputs.recording import FAULTS, SCHEMA, Recording
from vitalmend.stream.signals import GLUCOSE

_DEFAULTS = ReadOptions()
_IS_FAULT = pl.col("fault").is_not_null()

_Group = Mapping[Part, list[str] | None]  # the subjects to take from each part; None for all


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
    (recording,) = read_in_groups(inputs, options, tolerated, values=None)
    return recording


def read_in_groups(
    inputs: Sequence[Path | pl.DataFrame],
    options: ReadOptions = _DEFAULTS,
    tolerated: Container[str] = (),
    values: int | None = 200_000,
) -> Iterator[FileRecording]:
    """As `read_files`, but a few whole subjects at a time, with about that many `values`.

    The subjects come in sorted order, and the first group has all `rejected` rows and `notes`.
    Readings are in the order of play only within each subject's signal.

    Every file is judged before that group comes, so no result rests on one that is then refused.
    """
    notes: list[str] = []
    parts = read_parts(inputs, options, notes, compresses=values is not None)
    name_subjects(parts)
    first, *others = _groups(parts, values)
    usability = {part: Usability(part.source, tolerated) for part in parts}

    def judged(group: _Group) -> Placed:
        placed = [(part.source, _placed(part, names, part.source)) for part, names in group.items()]
        for part, (_, rows) in zip(group, placed, strict=True):
            usability[part].add(_without_faults(rows))
        return placed

    recording = _in_order(judged(first), by_stream=values is not None)
    for group in others:
        judged(group)
    for part in parts:
        usability.pop(part).check()
        recording.rejected += sorted(part.source.rejected, key=lambda one: one.offset)
        notes += part.source.all_notes()
    recording.notes = notes
    yield recording
    del recording
    for group in others:
        yield _in_order(
            [(p.source, _placed(p, names, p.source.unrecorded())) for p, names in group.items()],
            by_stream=True,
        )


def _groups(parts: list[Part], values: int | None) -> list[_Group]:
    if values is None or sum(len(part.held) * part.values_per_row for part in parts) <= values:
        return [dict.fromkeys(parts)]
    counts = {part: part.held.counts() for part in parts}
    sizes: Counter[str] = Counter()
    for part in parts:
        sizes.update({name: rows * part.values_per_row for name, rows in counts[part].items()})
    group_of, group, size = {}, 0, 0
    for subject in sorted(sizes):
        if size >= values:
            group, size = group + 1, 0
        group_of[subject], size = group, size + sizes[subject]
    groups: list[dict[Part, list[str]]] = [{} for _ in range(group + 1)]
    for part in parts:
        for subject in counts[part]:
            groups[group_of[subject]].setdefault(part, []).append(subject)
    return list(groups)


def _placed(part: Part, subjects: list[str] | None, source: Source) -> pl.DataFrame:
    rows = place(part.draft_of(part.held.rows(subjects), source), source)
    if unit := source.options.unit:
        unstated = pl.when(pl.col("signal") == GLUCOSE.name).then(pl.lit(unit))
        rows = rows.with_columns(pl.col("unit").fill_null(unstated))
    return rows.with_columns(origin=pl.lit(source.origin))[[*SCHEMA, "fault"]]


def _in_order(parts: Placed, by_stream: bool) -> FileRecording:
    parts = with_files_as_sources(parts)
    by_time = [rows for source, rows in parts if not source.in_file_order]
    by_row = [rows for source, rows in parts if source.in_file_order]
    in_time_order = [_by_time(pl.concat(by_time), by_stream)] if by_time else []
    rows = pl.concat([*in_time_order, *by_row])
    if rows["arrived"].count():
        rows = rows.sort(pl.coalesce("arrived", "time"), maintain_order=True)
    recording = FileRecording(_without_faults(rows).drop("fault"))
    if rows["fault"].count():
        faults = rows.with_row_index("place").filter(_IS_FAULT)
        recording.faults = faults.with_columns(detail="fault").select(*FAULTS).cast(FAULTS)
    return recording


def _by_time(rows: pl.DataFrame, by_stream: bool) -> pl.DataFrame:
    """With `by_stream`, it is enough that each stream is in order, which saves a copy."""
    is_sorted = rows["time"].is_sorted()
    if by_stream and not is_sorted:
        streams = rows[["subject", "signal", "time"]].partition_by("subject", "signal")
        is_sorted = all(stream["time"].is_sorted() for stream in streams)
    return rows if is_sorted else rows.sort("time", maintain_order=True)


def _without_faults(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.remove(_IS_FAULT) if rows["fault"].count() else rows
