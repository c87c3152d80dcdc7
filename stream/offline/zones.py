"""Gives results their times as the input had them: with no zone, if it stated none."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

import polars as pl

from vitalmend.stream.inputs.recording import Recording
from vitalmend.stream.readings import InputError
from vitalmend.stream.time import milliseconds

_FIRST_YEAR, _LAST_YEAR = 1900, 9000
_IN_UTC = pl.selectors.datetime(time_zone="*")


class Zones:
    """`zone` is the one that placed the recording's times that had none. Else they count as UTC."""

    def __init__(self, recording: Recording, zone: ZoneInfo | None) -> None:
        subjects = recording.readings.group_by("subject").agg(pl.col("zoned").any())
        self.unstated = pl.col("subject").is_in(subjects.remove("zoned")["subject"].implode())
        self._none_stated = not subjects["zoned"].any()
        self._zone = zone
        self._last_offset = timedelta(minutes=sum(recording.readings["utc_offset"].tail(1)))

    def restored(self, table: pl.DataFrame) -> pl.DataFrame:
        """A column has one type, so it stays in UTC if any subject's times had a zone."""
        return table.with_columns(self._wall_clock(_IN_UTC)) if self._none_stated else table

    def spelled(self, table: pl.DataFrame) -> pl.DataFrame:
        """With its times as text: a fraction only where there is one, and a Z for UTC."""
        suffix = pl.when(self.unstated).then(pl.lit("")).otherwise(pl.lit("Z"))
        return table.with_columns(
            pl.when(self.unstated)
            .then(self._wall_clock(pl.col(name)))
            .otherwise(pl.col(name).dt.replace_time_zone(None))
            .dt.to_string("iso:strict")
            .str.strip_suffix(".000000")
            .add(suffix)
            for name in table.select(_IN_UTC).columns
        )

    def instant(self, when: datetime) -> int:
        """In UTC milliseconds. A time with no offset is on the recording's own clock."""
        zone = when.tzinfo or self._zone or timezone(self._last_offset)
        return milliseconds(when.replace(tzinfo=zone).astimezone(UTC))

    def _wall_clock(self, times: pl.Expr) -> pl.Expr:
        local = times.dt.convert_time_zone(self._zone.key) if self._zone else times
        return local.dt.replace_time_zone(None)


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
