"""Whose readings each file holds: those it names, `--subject`, or the file's own name."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import polars as pl

from vitalmend.stream.inputs.files.parts import Part
from vitalmend.stream.inputs.files.source import Source
from vitalmend.stream.readings import MAX_SUBJECT_LENGTH, InputError


def name_subjects(parts: list[Part]) -> None:
    """`--subject` names the one person in the files, or picks one of several."""
    subject, chosen = pl.col("subject"), parts[0].source.options.subject
    named = set()
    if chosen:
        named = {
            name for part in parts for name in part.table.rows["subject"].drop_nulls().unique()
        }
    if len(named) > 1 and chosen not in named:
        raise InputError(f"--subject: the files name {len(named)} subjects, and none is {chosen!r}")
    folder_of_name: dict[str, Path] = {}
    sheets_read = Counter(part.source.path for part in parts if part.source.sheet)
    for part in parts:
        source, draft = part.source, part.table.rows
        if draft["subject"].count():
            if len(named) > 1:
                draft = source.leave_out(draft, subject != chosen, "other subjects' readings")
                source.rejected = [r for r in source.rejected if r.subject in (None, chosen)]
            elif chosen:
                draft = draft.with_columns(
                    subject=pl.when(subject.is_not_null()).then(pl.lit(chosen))
                )
                for rejected in source.rejected:
                    rejected.subject = rejected.subject and chosen
        elif chosen or not source.must_name_subject:
            name = chosen or _name(source, sheets_read[source.path] > 1, folder_of_name)
            draft = draft.with_columns(subject=pl.lit(name))
            for rejected in source.rejected:
                rejected.subject = rejected.subject or name
        advice = "" if draft["subject"].count() else ": give --subject"
        draft = source.reject(draft, subject.is_null(), "no_subject", f"it names nobody{advice}")
        limit = f"a subject may have {MAX_SUBJECT_LENGTH} characters"
        too_long = subject.str.len_chars() > MAX_SUBJECT_LENGTH
        part.table = replace(part.table, rows=source.reject(draft, too_long, "too_large", limit))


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
