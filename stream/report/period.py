"""The stretch of time that a report covers."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from vitalmend.models.queries import MINUTE_MS
from vitalmend.stream.offline.series import Series
from vitalmend.stream.readings import InputError
from vitalmend.stream.time import milliseconds

_FIRST_YEAR, _LAST_YEAR = 1900, 9000


@dataclass(frozen=True)
class Period:
    """From `start` up to, but not including, `end`. A time with no offset is on the local clock."""

    start: datetime | None = None
    end: datetime | None = None
    zone: ZoneInfo | None = None

    @classmethod
    def parse(cls, start: str | None, end: str | None, zone: ZoneInfo | None) -> "Period":
        """A bare date stands for its whole day, at either end."""
        first, last = _parse("--from", start, days=0), _parse("--to", end, days=1)
        if first and last and _instant(first, zone) >= _instant(last, zone):
            raise InputError(f"--from {start} is not before --to {end}")
        return cls(first, last, zone)

    def bounds(self, series: Series) -> tuple[int, int]:
        """In UTC ms. An open end is the first reading, or the end of the last one's interval."""
        own_end = int(series.times[-1]) + int(series.cadences[-1]) * MINUTE_MS
        return (
            int(series.times[0]) if self.start is None else self._in_utc(self.start, series),
            own_end if self.end is None else self._in_utc(self.end, series),
        )

    def _in_utc(self, bound: datetime, series: Series) -> int:
        instant = _instant(bound, self.zone)
        if bound.tzinfo or self.zone:
            return instant
        offsets = series.utc_offsets.astype(np.int64) * MINUTE_MS
        return instant - int(offsets[np.abs(series.times + offsets - instant).argmin()])


def _instant(bound: datetime, zone: ZoneInfo | None) -> int:
    return milliseconds(bound.replace(tzinfo=bound.tzinfo or zone or UTC))


def _parse(flag: str, text: str | None, days: int) -> datetime | None:
    if text is None:
        return None
    try:
        bound = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(
            f"{flag} takes a date such as 2027-01-31 or a time such as 2027-01-31T08:00, "
            f"not {text!r}"
        ) from None
    if not _FIRST_YEAR <= bound.year <= _LAST_YEAR:
        raise InputError(f"{flag} takes a year from {_FIRST_YEAR} to {_LAST_YEAR}")
    try:
        return datetime.combine(date.fromisoformat(text.strip()), time()) + timedelta(days)
    except ValueError:
        return bound
