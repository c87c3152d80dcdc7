"""Filled recordings as one table, for CSV."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from vitalmend.stream.history.log import Columns, is_filled
from vitalmend.stream.live.traces import STATUS_OF_KIND
from vitalmend.stream.offline.series import Series
from vitalmend.stream.signals import FILLED, MISSING, MMOL_L, in_unit
from vitalmend.stream.text import spreadsheet_text

_STATUSES = dict(enumerate(STATUS_OF_KIND)) | {FILLED: "filled", MISSING: "missing"}


def filled_table(series: Sequence[Series], filled: Sequence[Columns]) -> pl.DataFrame:
    """The columns of `vitalmend fill`. Readings keep their own time, value and unit."""
    readings = [one.published for one in series]
    added = [_added(one, points) for one, points in zip(series, filled, strict=True)]
    streams = np.arange(len(series))
    table = pl.concat(
        [
            pl.concat(readings).with_columns(
                pl.col("time").dt.epoch("us"), stream=np.repeat(streams, list(map(len, readings)))
            ),
            pl.DataFrame(
                {name: np.concatenate([one[name] for one in added]) for name in added[0]},
                nan_to_null=True,
            ).with_columns(stream=np.repeat(streams, [len(one["time"]) for one in added])),
        ],
        how="diagonal",
    ).sort("stream", "time")

    def of_stream(texts: list[str]) -> pl.Series:
        return pl.Series(texts).gather(table["stream"])

    return table.select(
        subject=of_stream([spreadsheet_text(one.subject) for one in series]),
        signal=of_stream([one.signal for one in series]),
        time=_spelled(table["time"]),
        value="value",
        unit=pl.col("unit").fill_null(of_stream([one.unit for one in series])),
        lower="lower",
        upper="upper",
        status=pl.col("kind").replace_strict(_STATUSES),
    )


def _added(series: Series, points: Columns) -> dict[str, np.ndarray]:
    added = points.kinds >= FILLED
    filled = is_filled(points.kinds)
    values = np.array([points.levels[filled], points.lower, points.upper])
    if series.unit == MMOL_L and values.size:
        values = np.vectorize(in_unit)(values, MMOL_L)
    columns = np.full((3, added.sum()), np.nan)
    columns[:, filled[added]] = values
    named = dict(zip(("value", "lower", "upper"), columns, strict=True))
    return {"time": points.times[added] * 1000, "kind": points.kinds[added], **named}


def _spelled(microseconds: pl.Series) -> pl.Series:
    """As the messages spell times: a fraction only where there is one."""
    texts = microseconds.cast(pl.Datetime("us")).dt.to_string("iso:strict")
    return texts.str.strip_suffix(".000000") + "Z"
