"""Readings from files, held as one table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta, timezone
from functools import cache
from itertools import chain, islice, repeat

import polars as pl

from vitalmend.stream.messages import Rejected
from vitalmend.stream.readings import Arrival, Fault, Reading, position_of

SCHEMA = pl.Schema(
    {
        "subject": pl.String(),
        "signal": pl.String(),
        "time": pl.Datetime("us", "UTC"),
        "utc_offset": pl.Int16(),  # minutes
        "zoned": pl.Boolean(),  # whether the input itself gave the time an offset or a zone
        "value": pl.Float64(),  # with `bound`, the sensor's limit, or null for the usual one
        "bound": pl.String(),  # "low", "high" or null
        "unit": pl.String(),  # null where neither the file nor an option states one
        "cadence_s": pl.Float64(),
        "source": pl.String(),
        "corrects": pl.Boolean(),  # with neither `value` nor `bound`, it withdraws a reading
        "arrived": pl.Datetime("us", "UTC"),
        "origin": pl.String(),
        "row": pl.Int64(),
    }
)
FAULTS = pl.Schema(
    {
        "place": pl.Int64(),  # in the order of play, among readings and faults together
        **{name: SCHEMA[name] for name in ("subject", "signal", "time")},
        "detail": pl.String(),
        **{name: SCHEMA[name] for name in ("arrived", "origin", "row")},
    }
)


@dataclass
class Recording:
    """`readings` has `SCHEMA` and is in the order of play. Its values are not yet checked."""

    readings: pl.DataFrame
    rejected: list[Rejected] = field(default_factory=list)
    faults: pl.DataFrame = field(default_factory=FAULTS.to_frame)  # those of `rejected`

    def batches(self, size: int = 20_000, recorded: bool = True) -> Iterator[list[Arrival]]:
        """The readings, with a `Fault` in the place of each that was lost."""
        arrivals = self._with_faults(recorded) if self.faults.height else self._readings(recorded)
        played = 0
        while batch := list(islice(arrivals, size)):
            for place, arrival in enumerate(batch, played):
                arrival.position = position_of(place)
            played += len(batch)
            yield batch

    def _with_faults(self, recorded: bool) -> Iterator[Arrival]:
        readings, played = self._readings(recorded), 0
        for place, subject, signal, time, detail, arrived, origin, row in self.faults.iter_rows():
            yield from islice(readings, place - played)
            yield Arrival(Fault(subject, signal, time, detail, recorded, arrived), 0, origin, row)
            played = place + 1
        yield from readings

    def _readings(self, recorded: bool) -> Iterator[Arrival]:
        return chain.from_iterable(
            _arrivals(rows, recorded) for rows in self.readings.iter_slices()
        )


def _arrivals(rows: pl.DataFrame, recorded: bool) -> Iterator[Arrival]:
    local = pl.col("time").dt.replace_time_zone(None) + pl.duration(minutes="utc_offset")
    rows = rows.with_columns(
        pl.col("corrects").fill_null(False),
        time=local,
        limit=pl.when(pl.col("bound").is_not_null()).then("value"),
    )
    column = rows.to_dict(as_series=False)
    zones = map(_fixed_zone, column["utc_offset"])
    readings = map(
        Reading,
        column["subject"],
        column["signal"],
        [time.replace(tzinfo=zone) for time, zone in zip(column["time"], zones, strict=True)],
        [bound or value for bound, value in zip(column["bound"], column["value"], strict=True)],
        *(column[name] for name in ("unit", "cadence_s", "source", "limit")),
        repeat(recorded),
        column["corrects"],
        column["arrived"],
    )
    return map(Arrival, readings, repeat(0), column["origin"], column["row"])


@cache
def _fixed_zone(minutes: int) -> timezone:
    return timezone(timedelta(minutes=minutes))
