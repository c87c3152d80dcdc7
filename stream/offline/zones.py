"""Gives results their times as the input had them: with no zone, if it stated none."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vitalmend.stream.inputs.recording import Recording
from vitalmend.stream.offline.series import Series
from vitalmend.stream.readings import InputError
from vitalmend.stream.time import milliseconds

_FIRST_YEAR, _LAST_YEAR = 1900, 9000
_IN_UTC = pl.selectors.datetime(time_zone="*")


class Zones:
    """`zone` is the one that placed the recording's times that had none. Else they count as UTC."""

    def __init__(self, zone: ZoneInfo | None) -> None:
        self._zone = zone
        self._zoned_subjects: set[str] = set()
        self._last_offset = timedelta()

    def learn(self, recording: Recording) -> None:
        readings = recording.readings
        self._zoned_subjects.update(readings["subject"].filter(readings["zoned"]).unique())
        self._last_offset = timedelta(minutes=sum(readings["utc_offset"].tail(1)))

    @property
    def stated(self) -> pl.Expr:
        """Whether a row's subject had times with a zone."""
        return pl.col("subject").is_in(
            pl.Series(list(self._zoned_subjects), dtype=pl.String).implode()
        )

    def restored(self, table: pl.DataFrame) -> pl.DataFrame:
        """A column has one type, so it stays in UTC if any subject's times had a zone."""
        return table if self._zoned_subjects else table.with_columns(self._wall_clock(_IN_UTC))

    def spelled(self, table: pl.DataFrame) -> pl.DataFrame:
        """With its times as text: a fraction only where there is one, and a Z for UTC."""
        stated = pl.when(self.stated)
        return table.with_columns(
            stated.then(pl.col(name).dt.replace_time_zone(None))
            .otherwise(self._wall_clock(pl.col(name)))
            .dt.to_string("iso:strict")
            .str.strip_suffix(".000000")
            .add(stated.then(pl.lit("Z")).otherwise(pl.lit("")))
            for name in table.select(_IN_UTC).columns
        )

    def instant(self, when: datetime) -> int:
        """In UTC milliseconds. A time with no offset is on the recording's own clock."""
        zone = when.tzinfo or self._zone or timezone(self._last_offset)
        return milliseconds(when.replace(tzinfo=zone).astimezone(UTC))

    def _wall_clock(self, times: pl.Expr) -> pl.Expr:
        local = times.dt.convert_time_zone(self._zone.key) if self._zone else times
        return local.dt.replace_time_zone(None)


def utc_offsets_at(series: Series, times: NDArray[np.int64]) -> NDArray[np.int64]:
    """Minutes that the local clock is ahead: as at the last reading by each time."""
    before = np.maximum(series.times.searchsorted(times, "right") - 1, 0)
    return series.utc_offsets[before].astype(np.int64)


def parse_time(flag: str, given: str | date, whole_day: bool = False) -> datetime:
    """A bare date is its first moment, or with `whole_day` that of the day after."""
    text = given.isoformat() if isinstance(given, date) else str(given).strip()
    try:
        when = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{flag} takes a date such as 2027-01-31 or a time such as 2027-01-31T08:00, "
            f"not {text!r}"
        ) from None
    if not _FIRST_YEAR <= when.year <= _LAST_YEAR:
        raise InputError(f"{flag} takes a year from {_FIRST_YEAR} to {_LAST_YEAR}")
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text), time()) + timedelta(whole_day)
    return when
