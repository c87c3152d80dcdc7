"""From paths to one recording: which files, which reader, whose readings, in what order."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from vitalmend.stream.inputs.files.clock import place
from vitalmend.stream.inputs.files.options import ReadOptions
from vitalmend.stream.inputs.files.source import NotARecordingError, Source, as_draft
from vitalmend.stream.inputs.recording import SCHEMA, Recording
from vitalmend.stream.readings import MAX_SUBJECT_LENGTH, InputError

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".pq"}
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_SUFFIXES = {*_TABLE_SUFFIXES, *_JSON_SUFFIXES, ".hl7", ".er7", ".mllp", ".hea"}
_ADVICE = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "a workbook: save the sheet as CSV"),
    **dict.fromkeys((".zip", ".gz", ".bz2", ".xz", ".zst"), "an archive: unpack it first"),
    ".pdf": "a PDF report: export the readings as CSV",
    ".xml": "XML, which is not read: FHIR must be JSON",
}
_JSON_START = re.compile(r'\s*(\{|\[\s*[\[\]{"\d])')
_HL7_START = re.compile(r"\s*(MSH|FHS|BHS)\W{5}")
_DEFAULTS = ReadOptions()


@dataclass
class FileRecording(Recording):
    notes: list[str] = field(default_factory=list)  # what else was left out or assumed


def read_files(
    inputs: Sequence[Path | pl.DataFrame], options: ReadOptions = _DEFAULTS
) -> FileRecording:
    """Read files, folders, frames and `Path("-")`, which is standard input.

    Raises `InputError` for one that cannot be read. Unusable rows go to `rejected`.
    """
    recording = FileRecording(SCHEMA.to_frame())
    drafts: list[tuple[Source, pl.DataFrame]] = []
    paths = []
    for given in inputs:
        if isinstance(given, pl.DataFrame):
            from vitalmend.stream.inputs.files.plain_table import read_frame

            source = Source(Path("frame"), options)
            drafts.append((source, as_draft(read_frame(given, source))))
        elif given == Path("-"):
            source = Source(Path("stdin"), options)
            drafts.append((source, as_draft(_read_bytes(sys.stdin.buffer.read(), source))))
        else:
            paths.append(given)
    for path, was_named in _files_under(paths, recording.notes):
        source = Source(path, options)
        try:
            drafts.append((source, as_draft(_read(source))))
        except NotARecordingError as error:
            if was_named:
                raise
            recording.notes.append(f"passed over {error}")
    if not drafts:
        where = ", ".join(map(str, paths))
        raise InputError("; ".join([f"no recording in {where}", *recording.notes[:3]]))

    by_time = [recording.readings]
    by_row: list[pl.DataFrame] = []
    for source, draft in _with_subjects(drafts):
        draft = draft.with_columns(zoned=pl.col("utc_offset").is_not_null())
        readings = place(draft, source).with_columns(origin=pl.lit(source.path.name))
        (by_row if source.in_file_order else by_time).append(readings.select(SCHEMA.names()))
        recording.rejected += sorted(source.rejected, key=lambda rejected: rejected.offset)
        recording.notes += source.notes
    readings = pl.concat([pl.concat(by_time).sort("time", maintain_order=True), *by_row])
    if options.unit:
        unstated = pl.when(pl.col("signal") == "glucose").then(pl.lit(options.unit))
        readings = readings.with_columns(pl.col("unit").fill_null(unstated))
    recording.readings = readings
    return recording


def _files_under(paths: Sequence[Path], notes: list[str]) -> Iterator[tuple[Path, bool]]:
    """Each file once, and whether the user named it rather than its folder."""
    files: dict[Path, bool] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if not path.is_dir():
            files[path] = True
            continue
        for file in sorted(path.rglob("*")):
            is_hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
            if file.is_file() and not is_hidden:
                files.setdefault(file, False)
    if any(file.suffix in (".hea", ".dat") for file in files):
        from vitalmend.stream.inputs.files.wfdb_records import one_per_record

        files = one_per_record(files)
    seen = set()
    for file, was_named in files.items():
        if not was_named and file.suffix.lower() not in _SUFFIXES:
            notes.append(
                f"passed over {file}: {_ADVICE.get(file.suffix.lower(), 'not a recording')}"
            )
        elif (real := file.resolve()) not in seen:
            seen.add(real)
            yield file, was_named


def _read(source: Source) -> pl.DataFrame:
    suffix = source.path.suffix.lower()
    if suffix in _ADVICE:
        raise source.error(f"this is {_ADVICE[suffix]}")
    if suffix == ".hea":
        from vitalmend.stream.inputs.files.wfdb_records import read_record

        return read_record(source)
    try:
        data = source.path.read_bytes()
    except OSError as error:
        raise source.error(error.strerror or "cannot be read") from error
    return _read_bytes(data, source)


def _read_bytes(data: bytes, source: Source) -> pl.DataFrame:
    if data.startswith(b"PAR1"):
        from vitalmend.stream.inputs.files.plain_table import read_parquet

        return read_parquet(data, source)
    text = _decoded(data, source)
    if not text or text.isspace():
        raise source.not_a_recording("the file is empty")
    if _HL7_START.match(text):
        from vitalmend.stream.inputs.files.documents import read_hl7

        return read_hl7(text, source)
    if _JSON_START.match(text) or source.path.suffix.lower() in _JSON_SUFFIXES:
        from vitalmend.stream.inputs.files.documents import read_json

        return read_json(text, source)
    from vitalmend.stream.inputs.files.delimited import read_delimited

    return read_delimited(text, source)


def _decoded(data: bytes, source: Source) -> str:
    encoding = source.options.encoding
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise source.error(
            f"the file is not {encoding} text: save it as UTF-8, or give --encoding "
            "(cp1252 for Excel's CSV, utf-16 for its Unicode text)"
        ) from None


def _with_subjects(
    drafts: list[tuple[Source, pl.DataFrame]],
) -> Iterator[tuple[Source, pl.DataFrame]]:
    """`--subject` names the one person in the files, or picks one of several."""
    subject, chosen = pl.col("subject"), drafts[0][0].options.subject
    named = set()
    if chosen:
        named = {name for _, draft in drafts for name in draft["subject"].drop_nulls().unique()}
    if len(named) > 1 and chosen not in named:
        raise InputError(f"--subject: the files name {len(named)} subjects, and none is {chosen!r}")
    folder_of_stem: dict[str, Path] = {}
    for source, draft in drafts:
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
            name = chosen or _stem(source, folder_of_stem)
            draft = draft.with_columns(subject=pl.lit(name))
            for rejected in source.rejected:
                rejected.subject = rejected.subject or name
        advice = "" if draft["subject"].count() else ": give --subject"
        draft = source.reject(draft, subject.is_null(), "no_subject", f"it names nobody{advice}")
        limit = f"a subject may have {MAX_SUBJECT_LENGTH} characters"
        too_long = subject.str.len_chars() > MAX_SUBJECT_LENGTH
        yield source, source.reject(draft, too_long, "too_large", limit)


def _stem(source: Source, folder_of_stem: dict[str, Path]) -> str:
    stem = source.path.stem.encode(errors="backslashreplace").decode()
    folder = source.path.absolute().parent
    if (other := folder_of_stem.setdefault(stem, folder)).resolve() != folder.resolve():
        raise source.error(
            f"a file in {other} has the same name, so the two would become one subject: "
            "rename one, or give --subject if they are one person's"
        )
    return stem
