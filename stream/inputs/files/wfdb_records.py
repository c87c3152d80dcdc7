"""WFDB numerics records: a monitor's trends, as in MIMIC. Needs the `wfdb` extra."""

from datetime import datetime, time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from vitalmend.stream.inputs.files.headers import squeezed
from vitalmend.stream.inputs.files.source import Source, as_draft
from vitalmend.stream.inputs.files.times import UNDATED
from vitalmend.stream.inputs.payloads.entries import FIRST_YEAR, LAST_YEAR, YEARS
from vitalmend.stream.readings import InputError
from vitalmend.stream.signals import SIGNALS

_CHANNELS = {name: signal.channels.split() for name, signal in SIGNALS.items()}
_CUFF_CHANNELS = [word for name in SIGNALS if SIGNALS[name].cuff_of for word in _CHANNELS[name]]
_FASTEST_HZ = 2


def one_per_record(files: dict[Path, bool]) -> dict[Path, bool]:
    """Leave one header for each record: none of its sample files, and none of its segments."""
    kept = dict(files)
    for folder in {file.parent for file in files if file.suffix in (".hea", ".dat")}:
        for header in sorted(folder.glob("*.hea")):
            for part in _parts(header):
                if part.suffix == ".hea":
                    if header in files:
                        kept.pop(part, None)
                elif (was_named := kept.pop(part, None)) and header not in files:
                    kept[header] = was_named
    return kept


def read_record(source: Source) -> pl.DataFrame:
    wfdb, path = _library(source.path), source.path.absolute()
    try:
        frequency = wfdb.read_header(path).fs
        record = wfdb.read_record(path, layout="uniform") if frequency <= _FASTEST_HZ else None
    except FileNotFoundError as error:
        raise source.error(f"a file of the WFDB record is missing: {error.filename}") from error
    except Exception as error:  # the library has no error class of its own
        raise source.error(f"the WFDB record cannot be read: {error}") from error
    if record is None or frequency < 1 / 86_400:
        raise source.not_a_recording("this is a waveform: give the numerics record, named ...n.hea")
    about, samples = record.metadata, record.signals.values
    names = [squeezed(channel.name or "") for channel in about.signals]

    start = _start(about, source)
    # The header's frequency is rounded: 0.0166666666667 stands for once a minute.
    elapsed = np.rint(np.arange(len(samples)) / frequency * 1000).astype(np.int64)
    frames = pl.DataFrame({"local": np.datetime64(start, "ms") + elapsed}).with_row_index("row", 1)
    if zone := source.options.zone:
        # Samples are evenly spaced in real time, so the offset at the start serves for all.
        first = pl.col("local").first()
        placed = first.dt.replace_time_zone(zone.key, ambiguous="earliest", non_existent="null")
        offset = placed.dt.base_utc_offset() + placed.dt.dst_offset()
        frames = frames.with_columns(utc_offset=offset.dt.total_minutes())
    drafts = []
    for signal, wanted in _CHANNELS.items():
        if (index := next((names.index(name) for name in wanted if name in names), None)) is None:
            continue
        values, unit = samples[:, index], about.signals[index].units
        rows = frames.with_columns(
            value=pl.Series(values.round(6)),
            signal=pl.lit(signal),
            # "mV" is only the format's default, and rates come as "bpm", "pm" or "rpm".
            unit=pl.lit(unit if SIGNALS[signal].other_unit and unit != "mV" else None, pl.String),
        )
        if SIGNALS[signal].cuff_of:
            cuff = samples[:, [i for i, name in enumerate(names) if name in _CUFF_CHANNELS]]
            held = pl.Series(_unchanged(cuff) & ~np.isnan(values))
            rows = source.leave_out(rows, pl.lit(held), f"{signal} held between inflations")
        drafts.append(as_draft(rows.filter(pl.col("value").is_not_nan())))
    if not drafts:
        raise source.not_a_recording("the WFDB record has no channel such as HR, RESP or ABPMean")
    return pl.concat(drafts)


def _library(path: Path) -> Any:
    try:
        import wfdb
    except ImportError:
        raise InputError(
            f"{path}: WFDB records need the wfdb extra: pip install '.[wfdb]'"
        ) from None
    return wfdb


def _parts(header: Path) -> list[Path]:
    wfdb = _library(header)
    try:
        fields = wfdb.read_header(header.absolute())
    except Exception:  # reported if the record is read
        return []
    if hasattr(fields, "segments"):
        return [header.parent / f"{segment.name}.hea" for segment in fields.segments]
    return [header.parent / channel.file_name for channel in fields.signals]


def _start(about: Any, source: Source) -> datetime:
    if about.base_date is None:
        source.note(f"the record has no date, so it starts on {UNDATED}")
    start = datetime.combine(about.base_date or UNDATED, about.base_time or time())
    if not FIRST_YEAR <= start.year <= LAST_YEAR:
        raise source.error(YEARS)
    return start


def _unchanged(samples: np.ndarray) -> np.ndarray:
    filled = np.nan_to_num(samples, nan=-1.0)
    return np.concatenate([[False], (filled[1:] == filled[:-1]).all(axis=1)])[: len(samples)]
