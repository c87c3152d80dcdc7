"""Readings from files, held as one table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta, timezone
from functools import cache

import polars as pl

from vitalmend.stream.messages import Rejected
from vitalmend.stream.readings import Arrival, Reading, position_of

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


@dataclass
class Recording:
    """`readings` has `SCHEMA` and is in the order of play. Its values are not yet checked."""

    readings: pl.DataFrame
    rejected: list[Rejected] = field(default_factory=list)

    def batches(self, size: int = 20_000, recorded: bool = True) -> Iterator[list[Arrival]]:
        played = 0
        for frame in self.readings.iter_slices(size):
            local = pl.col("time").dt.replace_time_zone(None) + pl.duration(minutes="utc_offset")
            rows = (
                frame.select(name for name in SCHEMA if name != "zoned")
                .with_columns(time=local)
                .iter_rows()
            )
            batch = []
            for subject, signal, time, offset, value, bound, unit, cadence_s, *rest in rows:
                source, corrects, arrived, origin, row = rest
                reading = Reading(
                    subject,
                    signal,
                    time.replace(tzinfo=_fixed_zone(offset)),
                    bound or value,
                    unit,
                    cadence_s,
                    source,
                    limit=value if bound else None,
                    recorded=recorded,
                    corrects=bool(corrects),
                    arrived=arrived,
                )
                batch.append(Arrival(reading, position_of(played), origin, row))
                played += 1
            yield batch


@cache
def _fixed_zone(minutes: int) -> timezone:
    return timezone(timedelta(minutes=minutes))
