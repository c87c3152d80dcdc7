"""Readings from files, held as one table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta, timezone
from functools import cache
from itertools import islice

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
        local = pl.col("time").dt.replace_time_zone(None) + pl.duration(minutes="utc_offset")
        for frame in self.readings.iter_slices():
            rows = frame.select(name for name in SCHEMA if name != "zoned").with_columns(time=local)
            for subject, signal, time, offset, value, bound, unit, *rest in rows.iter_rows():
                cadence_s, source, corrects, arrived, origin, row = rest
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
                yield Arrival(reading, 0, origin, row)


@cache
def _fixed_zone(minutes: int) -> timezone:
    return timezone(timedelta(minutes=minutes))
