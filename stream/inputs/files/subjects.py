"""Whose readings each file holds: those it names, `--subject`, or the file's own name."""

from collections import Counter
from pathlib import Path

import polars as pl

from vitalmend.stream.inputs.files.parts import Part
from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.readings import MAX_SUBJECT_LENGTH, InputError

_SUBJECT = pl.col("subject")


def name_subjects(parts: list[Part]) -> None:
    """`--subject` names the one person in the files, or picks one of several."""
    chosen = parts[0].source.options.subject
    named = {name for part in parts for name in part.held.counts()} if chosen else set()
    if len(named) > 1 and chosen not in named:
        raise InputError(f"--subject: the files name {len(named)} subjects, and none is {chosen!r}")
    folder_of_name: dict[str, Path] = {}
    sheets_read = Counter(part.source.path for part in parts if part.source.sheet)
    for part in parts:
        source = part.source
        if not part.held.counts():
            if chosen or not source.must_name_subject:
                name = chosen or _name(source, sheets_read[source.path] > 1, folder_of_name)
                _name_every_row(part, name)
        elif chosen and len(named) > 1:
            _keep_only(part, chosen)
        elif chosen:
            _rename(part, chosen)
        _reject_unnamed(part)


def _name_every_row(part: Part, name: str) -> None:
    part.held.change(lambda rows: rows.with_columns(subject=pl.lit(name)))
    for rejected in part.source.rejected:
        rejected.subject = rejected.subject or name


def _keep_only(part: Part, name: str) -> None:
    source = part.source
    part.held.change(
        lambda rows: source.leave_out(rows, _SUBJECT.ne(name), "other subjects' readings")
    )
    source.rejected = [one for one in source.rejected if one.subject in (None, name)]


def _rename(part: Part, name: str) -> None:
    renamed = pl.when(_SUBJECT.is_not_null()).then(pl.lit(name))
    part.held.change(lambda rows: rows.with_columns(subject=renamed))
    for rejected in part.source.rejected:
        rejected.subject = rejected.subject and name


def _reject_unnamed(part: Part) -> None:
    source, counts = part.source, part.held.counts()
    if counts.total() < len(part.held):
        nobody = "it names nobody" + ("" if counts else ": give --subject")
        part.held.change(lambda rows: source.reject(rows, _SUBJECT.is_null(), "no_subject", nobody))
    if too_long := [name for name in counts if len(name) > MAX_SUBJECT_LENGTH]:
        limit = f"a subject may have {MAX_SUBJECT_LENGTH} characters"
        part.held.change(
            lambda rows: source.reject(rows, _SUBJECT.is_in(too_long), "too_large", limit)
        )


def _name(source: Source, by_sheet: bool, folder_of_name: dict[str, Path]) -> str:
    path = source.path.parent.resolve() / source.path.name
    name = path.stem
    if source.is_named_by_vendor:
        path = path.parent
        if path.name.lower() in ("cgm data", "apple_health_export") and path.parent.is_file():
            path = path.parent
        name = (path.stem if path.is_file() else path.name) or name
    if by_sheet:  # each may be another person's
        name = f"{name}/{source.sheet}"
    name = name.encode(errors="backslashreplace").decode()
    if (other := folder_of_name.setdefault(name, path.parent)) != path.parent:
        raise source.error(
            f"a file in {other} has the same name, so the two would become one subject: "
            "rename one, or give --subject if they are one person's"
        )
    return name
