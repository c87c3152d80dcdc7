"""From paths to one recording: which files are read, and in what order their rows play."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from vitalmend.stream.inputs.files.clock import place
from vitalmend.stream.inputs.files.options import ReadOptions
from vitalmend.stream.inputs.files.overlaps import Placed, with_files_as_sources
from vitalmend.stream.inputs.files.parts import Part, read_parts
from vitalmend.stream.inputs.files.subjects import name_subjects
from vitalmend.stream.inputs.files.usability import Usability
from vitalmend.stream.inputs.recording import FAULTS, SCHEMA, Recording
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
    (recording,) = read_in_groups(inputs, options, tolerated, values=None)
    return recording


def read_in_groups(
    inputs: Sequence[Path | pl.DataFrame],
    options: ReadOptions = _DEFAULTS,
    tolerated: Container[str] = (),
    values: int | None = 200_000,
) -> Iterator[FileRecording]:
    """As `read_files`, but a few whole subjects at a time, with about that many `values`.

    The subjects come in sorted order. The last group has all `rejected` rows and `notes`, and a
    file that is mostly unusable raises in its place.
    """
    notes: list[str] = []
    parts = read_parts(inputs, options, notes)
    name_subjects(parts)
    usability = {part: Usability(part.source, tolerated) for part in parts}
    groups = _groups(parts, values)
    for group in groups:
        placed = []
        for part, indices in group:
            rows = _placed(part, part.table.rows if indices is None else part.table.rows[indices])
            usability[part].add(_without_faults(rows))
            placed.append((part.source, rows))
        recording = _in_order(with_files_as_sources(placed))
        if group is groups[-1]:
            for part in parts:
                usability[part].check()
                recording.rejected += sorted(part.source.rejected, key=lambda one: one.offset)
                notes += part.source.all_notes()
            recording.notes = notes
        yield recording


def _groups(parts: list[Part], values: int | None) -> list[list[tuple[Part, pl.Series | None]]]:
    """For each group, the indices of its rows in each part. None stands for all."""
    if values is None or sum(p.table.rows.height * p.table.values_per_row for p in parts) <= values:
        return [[(part, None) for part in parts]]
    sizes: Counter[str] = Counter()
    for part in parts:
        for subject, count in part.table.rows["subject"].value_counts().iter_rows():
            sizes[subject] += count * part.table.values_per_row
    group_of, group, size = {}, 0, 0
    for subject in sorted(sizes):
        if size >= values:
            group, size = group + 1, 0
        group_of[subject], size = group, size + sizes[subject]
    groups: dict[int, list[tuple[Part, pl.Series | None]]] = defaultdict(list)
    for part in parts:
        rows = part.table.rows.select(pl.col("subject").replace_strict(group_of)).with_row_index()
        for (group,), members in rows.group_by("subject"):
            groups[group].append((part, members["index"]))
    return [groups[group] for group in sorted(groups)]


def _placed(part: Part, rows: pl.DataFrame) -> pl.DataFrame:
    source = part.source
    rows = place(part.table.draft_of(rows, source), source)
    if unit := source.options.unit:
        unstated = pl.when(pl.col("signal") == GLUCOSE.name).then(pl.lit(unit))
        rows = rows.with_columns(pl.col("unit").fill_null(unstated))
    return rows.with_columns(origin=pl.lit(source.origin)).select(*SCHEMA, "fault")


def _in_order(parts: Placed) -> FileRecording:
    by_time = [rows for source, rows in parts if not source.in_file_order]
    by_row = [rows for source, rows in parts if source.in_file_order]
    in_time_order = [pl.concat(by_time).sort("time", maintain_order=True)] if by_time else []
    rows = pl.concat([*in_time_order, *by_row])
    if rows["arrived"].count():
        rows = rows.sort(pl.coalesce("arrived", "time"), maintain_order=True)
    recording = FileRecording(_without_faults(rows).drop("fault"))
    if rows["fault"].count():
        faults = rows.with_row_index("place").filter(_IS_FAULT)
        recording.faults = faults.with_columns(detail="fault").select(*FAULTS).cast(FAULTS)
    return recording


def _without_faults(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.remove(_IS_FAULT) if rows["fault"].count() else rows
