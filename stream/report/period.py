"""The stretch of time that a report covers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.stream.offline.series import Series
from vitalmend.stream.offline.zones import parse_time
from vitalmend.stream.readings import InputError
from vitalmend.stream.time import milliseconds, moment

_MOST_DAYS = 10_000


@dataclass(frozen=True)
class Period:
    """From `start` up to, but not including, `end`. A time with no offset is on the local clock."""

    start: datetime | None = None
    end: datetime | None = None
    zone: ZoneInfo | None = None

    @classmethod
    def parse(
        cls, start: str | date | None, end: str | date | None, zone: ZoneInfo | None
    ) -> "Period":
        """A bare date stands for its whole day, at either end."""
        first = None if start is None else parse_time("--from", start)
        last = None if end is None else parse_time("--to", end, whole_day=True)
        if first and last and _instant(first, zone) >= _instant(last, zone):
            raise InputError(f"--from {start} is not before --to {end}")
        return cls(first, last, zone)

    def bounds(self, series: Sequence[Series], first: int, last: int) -> tuple[int, int]:
        """In UTC ms. Open ends are those of the subject's whole recording, for every signal."""
        longest = max(series, key=lambda one: len(one.times))
        own_end = last + min(int(one.cadences[-1]) for one in series) * MINUTE_MS
        return (
            first if self.start is None else self._in_utc(self.start, longest),
            own_end if self.end is None else self._in_utc(self.end, longest),
        )

    def days(self, series: Series, start: int, end: int) -> Iterator[tuple[date, int, int]]:
        """Each local day within the bounds. It is whole unless `--from` or `--to` cuts it."""
        if end - start > _MOST_DAYS * DAY_MS:
            raise InputError(f"--by day gives {_MOST_DAYS:,} days at most: narrow --from and --to")
        midnight = datetime.combine(moment(start - DAY_MS).date(), time())
        since = self._in_utc(midnight, series)
        # The last reading's interval may reach past midnight, which makes no new day.
        last = (
            end
            if self.end
            else max(end - int(series.cadences[-1]) * MINUTE_MS, int(series.times[-1])) + 1
        )
        while since < last:
            until = self._in_utc(midnight + timedelta(1), series)
            if until > max(start, since):
                yield (
                    midnight.date(),
                    max(since, start) if self.start else since,
                    min(until, end) if self.end else until,
                )
            midnight, since = midnight + timedelta(1), until

    def _in_utc(self, bound: datetime, series: Series) -> int:
        instant = _instant(bound, self.zone)
        if bound.tzinfo or self.zone:
            return instant
        offsets = series.utc_offsets.astype(np.int64) * MINUTE_MS
        return instant - int(offsets[np.abs(series.times + offsets - instant).argmin()])


def _instant(bound: datetime, zone: ZoneInfo | None) -> int:
    return milliseconds(bound.replace(tzinfo=bound.tzinfo or zone or UTC))
