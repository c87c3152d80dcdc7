"""From times as a file writes them to UTC, through the clock changes of spring and autumn."""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from vitalmend.stream.inputs.files.source import Source

_SAME_MOMENT = timedelta(seconds=30)
_NEARBY = timedelta(hours=1)
_UTC = pl.Datetime("us", "UTC")


def place(draft: pl.DataFrame, source: Source) -> pl.DataFrame:
    """Add `time` and `zoned`, fill in `utc_offset`, and bring `arrived` to UTC."""
    draft = _with_time(draft.with_columns(zoned=pl.col("utc_offset").is_not_null()), source)
    written = pl.col("arrived")
    if not draft["arrived"].count():
        return draft.with_columns(written.cast(_UTC))
    choices = [(written - pl.duration(minutes="arrived_offset")).cast(_UTC)]
    if zone := source.options.zone:
        first, second = (_in_zone(written, zone, side) for side in ("earliest", "latest"))
        choices.append(pl.when(first >= pl.col("time")).then(first).otherwise(second))
    choices.append((written - pl.duration(minutes="utc_offset")).cast(_UTC))
    return draft.with_columns(arrived=pl.coalesce(choices))


def _in_zone(local: pl.Expr, zone: ZoneInfo, side: Literal["earliest", "latest"]) -> pl.Expr:
    placed = local.dt.replace_time_zone(zone.key, ambiguous=side, non_existent="null")
    return placed.dt.convert_time_zone("UTC")


def _with_time(draft: pl.DataFrame, source: Source) -> pl.DataFrame:
    zone, offset = source.options.zone, pl.col("utc_offset")
    stated = (pl.col("local") - pl.duration(minutes=offset)).cast(_UTC)
    if zone is None:
        _note_clock_change(draft, source)
        as_written = pl.col("local").cast(_UTC)
        return draft.with_columns(offset.fill_null(0), time=stated.fill_null(as_written))

    draft = draft.with_columns(
        time=stated.fill_null(_in_zone(pl.col("local"), zone, "earliest")),
        second_time=stated.fill_null(_in_zone(pl.col("local"), zone, "latest")),
    )
    draft = source.reject(
        draft,
        pl.col("time").is_null(),
        "skipped_time",
        f"{zone.key} skips this time in spring: the device's clock was changed late",
    )
    if (draft["time"] != draft["second_time"]).any():
        draft = _with_repeated_hours(draft, source)
    wall = pl.col("time").dt.convert_time_zone(zone.key).dt.replace_time_zone(None)
    ahead = wall - pl.col("time").dt.replace_time_zone(None)
    return draft.with_columns(utc_offset=ahead.dt.total_minutes().cast(pl.Int16))


def _with_repeated_hours(draft: pl.DataFrame, source: Source) -> pl.DataFrame:
    """Give each row in a repeated hour to the first or the second pass, by the rows' order."""
    stream, local = ["subject", "signal", "device"], pl.col("local")
    repeated = pl.col("time") != pl.col("second_time")
    draft = draft.with_row_index("index")
    day = local.dt.date()
    nights = draft.filter(repeated).select(night=day).unique()["night"]
    near = draft.with_columns(newest_first=_runs_backwards().over(stream)).filter(
        (local + _NEARBY).dt.date().is_in(nights.implode())
        | (local - _NEARBY).dt.date().is_in(nights.implode())
    )
    second: list[int] = []
    unknown: list[int] = []
    for rows in near.partition_by(stream):
        for night in rows.filter(repeated).with_columns(day=day).partition_by("day"):
            if not night["ticks"].has_nulls():
                night = night.sort("ticks", maintain_order=True)
            elif night["newest_first"][0]:
                night = night.reverse()
            passes = _second_pass(night["local"].to_list(), night["value"].to_list())
            if passes is None:
                unknown.extend(night["index"])
            elif any(passes):
                second.extend(night["index"].filter(pl.Series(passes)))
            elif _only_leads_on(night["local"], rows.remove(repeated)["local"]):
                second.extend(night["index"])
    index = pl.col("index")
    draft = draft.with_columns(
        time=pl.when(index.is_in(second)).then("second_time").otherwise("time")
    )
    return source.reject(
        draft,
        index.is_in(unknown),
        "ambiguous_time",
        "the hour comes twice in autumn, and the order of the rows does not tell which is which",
    )


def _second_pass(times: list[datetime], values: list[float | None]) -> list[bool] | None:
    """Which rows, given oldest first, follow the clock change. None if that cannot be told."""
    steps = [later - earlier for earlier, later in pairwise(times)]
    back = [index for index, step in enumerate(steps, 1) if step < -_SAME_MOMENT]
    if len(back) == 1:
        return [index >= back[0] for index in range(len(times))]
    if back:
        return None
    # A file sorted by the local clock has each moment's two readings side by side.
    twins = [
        i for i, step in enumerate(steps, 1) if step <= _SAME_MOMENT and values[i] != values[i - 1]
    ]
    if not twins or 3 * len(twins) >= 2 * len(times):  # one pass, or input every few seconds
        return [False] * len(times)
    if any(steps[index - 1] for index in twins):
        return None  # sorted on the jitter, which says nothing of the pass
    return [False, *(not step for step in steps)]


def _only_leads_on(night: pl.Series, others: pl.Series) -> bool:
    """Whether a single pass joins the readings after it, and none before it."""
    first, last = night[0], night[-1]
    before = others.is_between(first - _NEARBY, first).any()
    return others.is_between(last, last + _NEARBY).any() and not before


def _runs_backwards() -> pl.Expr:
    return pl.col("local").dt.epoch("ms").diff().sign().sum() < 0


def _note_clock_change(draft: pl.DataFrame, source: Source) -> None:
    steps = np.diff(draft["local"].to_numpy()) / np.timedelta64(1, "m")
    back = steps if np.nansum(np.sign(steps)) < 0 else -steps
    if not (is_an_hour := (back >= 44) & (back < 61)).any():
        return
    at_night = (pl.col("local").dt.hour() <= 3) & pl.col("utc_offset").is_null()
    same_stream = [pl.col(name).eq_missing(pl.col(name).shift()) for name in ("subject", "signal")]
    rows = draft.filter(pl.Series(np.r_[False, is_an_hour]), at_night, *same_stream)
    if rows.height:
        source.note(
            f"the clock steps back an hour at row {rows['row'][0]}: "
            "give --tz to keep both passes through that hour apart"
        )
