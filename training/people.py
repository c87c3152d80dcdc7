"""Loads a folder of recordings as cleaned series, each with its person, cohort and split."""

import csv
import hashlib
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from vitalmend.stream.inputs.files import read_files
from vitalmend.stream.inputs.recording import Recording
from vitalmend.stream.offline.series import Series, clean
from vitalmend.stream.readings import InputError

SPLITS = ("train", "val", "test", "benchmark")
HELD_OUT = ("test", "benchmark")
PEOPLE_FILE = "people.csv"
_COLUMNS = ("file", "subject", "person", "split")
# CGMacros is licensed for non-commercial use, so no model that is shipped may learn from it.
_EVALUATION_ONLY = ("cgmacros",)
_TABLE_SUFFIXES = (".parquet", ".csv", ".jsonl")

Reader = Callable[[Sequence[Path]], Recording]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Record:
    """One subject's readings of one signal."""

    series: Series
    person: str  # a person may have several subjects, in several cohorts
    cohort: str  # the file's name without folder or suffix, such as "hall2018"
    split: str


def load_records(
    data: Path,
    signals: Collection[str],
    splits: Collection[str],
    read: Reader = read_files,
) -> list[Record]:
    """The records of `signals` whose people are in `splits`, in a stable order.

    A folder with a people.csv is split as that says. Any other folder or file is one cohort, split
    by a hash of the subject. People in evaluation-only files always count as `benchmark`.
    """
    if unknown := set(splits) - set(SPLITS):
        raise InputError(f"unknown split {min(unknown)!r}: use {', '.join(SPLITS)}")
    if not data.exists():
        raise InputError(f"no data at {data}")
    load = _listed_records if is_listed(data) else _unlisted_records
    records = load(data, signals, splits, read)
    return sorted(records, key=lambda r: (r.cohort, r.series.subject, r.series.signal))


def load_training_records(
    data: Path, signals: Collection[str], read: Reader = read_files
) -> tuple[list[Record], list[Record]]:
    """The records to fit on, and those to choose on. Trainers load through this alone."""
    records = load_records(data, signals, ("train", "val"), read)
    train = [record for record in records if record.split == "train"]
    if not train:
        raise InputError(
            f"{data} has no {' or '.join(signals)} readings of `train` people: a {PEOPLE_FILE} "
            f"({', '.join(_COLUMNS)}) in the folder chooses them, else a hash of each subject does"
        )
    return train, [record for record in records if record.split == "val"]


def load_scored_records(
    data: Path, signals: Collection[str], splits: Collection[str], read: Reader = read_files
) -> list[Record]:
    """The records of `splits` or, with none, of the `test` and `benchmark` people.

    Where a hash splits the subjects and leaves no such person, as in one recording, all are scored.
    """
    records = load_records(data, signals, splits or HELD_OUT, read)
    if records or splits or is_listed(data):
        return records
    log.warning("%s has too few people to hold any out, so all of them are scored", data)
    return load_records(data, signals, SPLITS, read)


def is_listed(data: Path) -> bool:
    """Whether the user chose the splits."""
    return (data / PEOPLE_FILE).is_file()


def signals_in(records: Sequence[Record], among: Iterable[str]) -> list[str]:
    found = {record.series.signal for record in records}
    return [signal for signal in among if signal in found]


def split_of(subject: str) -> str:
    """A 75 / 10 / 15 split that stays the same when other subjects are added."""
    percentile = int.from_bytes(hashlib.sha256(subject.encode()).digest()[:8]) % 100
    return "train" if percentile < 75 else "val" if percentile < 85 else "test"


def _unlisted_records(
    data: Path, signals: Collection[str], splits: Collection[str], read: Reader
) -> Iterator[Record]:
    readings = read([data]).readings
    readings = readings.filter(pl.col("signal").is_in(list(signals)))
    restricted = [name for name in readings["origin"].unique() if _is_evaluation_only(name)]
    held_out = set(readings.filter(pl.col("origin").is_in(restricted))["subject"].unique())
    for series in clean(Recording(readings))[0]:
        split = "benchmark" if series.subject in held_out else split_of(series.subject)
        if split in splits:
            yield Record(series, series.subject, data.resolve().stem, split)


def _listed_records(
    data: Path, signals: Collection[str], splits: Collection[str], read: Reader
) -> Iterator[Record]:
    for name, listed in _read_people(data / PEOPLE_FILE).items():
        wanted = [subject for subject, (_, split) in listed.items() if split in splits]
        if not wanted:
            continue
        path = _table_path(data, name)
        recording = read([path])
        named = {*recording.readings["subject"].unique(), *(r.subject for r in recording.rejected)}
        if absent := set(wanted) - named:
            raise InputError(f"{path} has no subject {min(absent)}, whom {PEOPLE_FILE} lists")
        readings = recording.readings.filter(
            pl.col("signal").is_in(list(signals)), pl.col("subject").is_in(wanted)
        )
        for series in clean(Recording(readings))[0]:
            person, split = listed[series.subject]
            yield Record(series, person, path.stem, split)


def _read_people(path: Path) -> dict[str, dict[str, tuple[str, str]]]:
    """By file and subject, the person and the split."""
    files: dict[str, dict[str, tuple[str, str]]] = {}
    split_by_person: dict[str, str] = {}
    try:
        rows = csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
    except UnicodeDecodeError:
        raise InputError(f"{path} must be saved as UTF-8") from None
    rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or ()]
    if not set(_COLUMNS) <= set(rows.fieldnames):
        raise InputError(f"{path} needs the comma-separated columns {', '.join(_COLUMNS)}")
    for row in rows:
        name, subject, person, split = ((row[column] or "").strip() for column in _COLUMNS)
        where, split = f"{path}, line {rows.line_num}", split.lower()
        if not (name or subject or person or split):
            continue
        if not (name and subject and person) or split not in SPLITS:
            raise InputError(
                f"{where}: give a file, a subject, a person and one of {', '.join(SPLITS)}"
            )
        if split_by_person.setdefault(person, split) != split:
            raise InputError(f"{where}: {person} is in both {split_by_person[person]} and {split}")
        entry = person, "benchmark" if _is_evaluation_only(name) else split
        if files.setdefault(name, {}).setdefault(subject, entry) != entry:
            raise InputError(f"{where}: {subject} is listed as two people")
    return files


def _is_evaluation_only(file: str) -> bool:
    return Path(file).name.lower().startswith(_EVALUATION_ONLY)


def _table_path(data: Path, name: str) -> Path:
    for suffix in ("", *_TABLE_SUFFIXES):
        if (path := data / f"{name}{suffix}").is_file():
            return path
    raise InputError(f"{data / PEOPLE_FILE} lists {name}, but there is no such table")
