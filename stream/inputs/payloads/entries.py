"""What the parsers share. No detail of an error quotes the input, which may hold a name."""

import re
from datetime import datetime, timedelta, timezone
from typing import Literal, TypeVar

import msgspec

from vitalmend.stream.readings import Fault, Reading, UnusableError
from vitalmend.stream.signals import GLUCOSE, MG_DL, MMOL_L
from vitalmend.stream.time import moment

Entry = Reading | UnusableError
Value = float | Literal["low", "high"]
T = TypeVar("T")

FIRST_YEAR, LAST_YEAR = 1800, 8999
YEARS = f"the year must be from {FIRST_YEAR} to {LAST_YEAR}"
MAX_OFFSET_MINUTES = 18 * 60
DEXCOM_RANGE = {MG_DL: (40.0, 400.0), MMOL_L: (2.2, 22.2)}
# Receivers report their own faults as glucose values from 1 to 12 mg/dL.
LOWEST_GLUCOSE = {MG_DL: GLUCOSE.lowest, MMOL_L: 0.72}
WRONG_UNIT = "wrong_unit"

_HAS_CLOCK = re.compile(r"\d{4}-?\d\d-?\d\d[Tt ]\d\d:?\d\d")
_GLUCOSE_UNIT = re.compile(r"(mg[\W_]*d[\W_]*l|мг[\W_]*дл)|mmol|ммоль", re.IGNORECASE)


class NotAReadingError(UnusableError):
    """A sound record of something else, such as a fingerstick. `what` is a plural noun."""

    def __init__(self, what: str) -> None:
        super().__init__("not_a_reading", what)


class AbsentError(UnusableError):
    """The sender says that it has no value, as a monitor does between a cuff's inflations."""

    def __init__(self, detail: str) -> None:
        super().__init__("no_value", detail)


class blaming:  # noqa: N801 - named like contextlib's managers
    """Gives an error raised inside a `fault`. Its `time` may be set once that is known."""

    def __init__(self, subject: str, signal: str | None, time: datetime | None = None) -> None:
        self._fault = Fault(subject, signal, time, "")

    def __enter__(self) -> Fault:
        return self._fault

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        is_sound = isinstance(error, NotAReadingError | AbsentError)
        if isinstance(error, UnusableError) and not is_sound:
            self._fault.detail = str(error)
            error.fault = self._fault


def withdrawal(subject: str, signal: str, time: datetime, source: str | None) -> Reading:
    return Reading(subject, signal, time, None, source=source, corrects=True)


def shaped(document: object, kind: type[T], what: str) -> T:
    """Check a decoded document against a struct."""
    try:
        return msgspec.convert(document, kind, strict=False)
    except msgspec.ValidationError as error:
        if field := re.fullmatch(r"Object missing required field `(\w+)`", str(error)):
            raise UnusableError("malformed", f"{what} has no `{field[1]}`") from None
        place = re.search(r" - at `\$\.([\w.\[\]]+)`$", str(error))
        where = f"a bad `{place[1]}`" if place else "the wrong shape"
        raise UnusableError("malformed", f"{what} has {where}") from None


def iso_time(text: str) -> datetime:
    if not _HAS_CLOCK.match(text := text.strip()):
        raise UnusableError(
            "invalid_time", "the time needs a date and a time of day, as in 2027-01-02T08:05:00Z"
        )
    try:
        time = datetime.fromisoformat(text.upper())
    except ValueError:
        raise UnusableError("invalid_time", "the time is not a valid ISO 8601 time") from None
    if not FIRST_YEAR <= time.year <= LAST_YEAR:
        raise UnusableError("invalid_time", YEARS)
    if (offset := time.utcoffset()) and offset % timedelta(minutes=1):
        raise UnusableError("invalid_time", "the offset from UTC is not whole minutes")
    return time


def epoch_time(number: float) -> datetime:
    """Seconds or milliseconds since 1970. They are told apart by size."""
    milliseconds = number if abs(number) >= 1e11 else number * 1000
    if not 1e11 <= abs(milliseconds) < 5e12:  # 1811 to 2128, but for the years round 1970
        raise UnusableError("invalid_time", "the time is not seconds or milliseconds since 1970")
    return moment(round(milliseconds))


def at_offset(time: datetime, minutes: float | None) -> datetime:
    """The same instant on the local clock. An offset that no place has is ignored."""
    if minutes is None or time.tzinfo is None or not abs(minutes) <= MAX_OFFSET_MINUTES:
        return time
    return time.astimezone(timezone(timedelta(minutes=round(minutes))))


def glucose_unit_in(text: str) -> str | None:
    found = _GLUCOSE_UNIT.search(text)
    return found and (MG_DL if found[1] else MMOL_L)


def dexcom_reading(time: datetime, value: Value, unit: str, source: str | None) -> Reading:
    """Glucose in Dexcom's coding, which Nightscout shares: faults, then Low, values and High."""
    low, high = DEXCOM_RANGE[unit]
    if not isinstance(value, str):
        if value < LOWEST_GLUCOSE[unit]:
            raise UnusableError("device_error", "the value is a receiver's error code, not glucose")
        if value < low:
            value = "low"
        elif value > high:
            value = "high"
    limit = low if value == "low" else high if value == "high" else None
    return Reading("", GLUCOSE.name, time, value, unit, source=source, limit=limit)
