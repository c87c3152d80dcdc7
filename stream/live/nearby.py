"""What a stream already holds within seconds of a new reading."""

from typing import NamedTuple

from vitalmend.models.queries import MINUTE_MS
from vitalmend.stream.history.copies import Burst, Sample
from vitalmend.stream.history.log import KIND, History, utc_offset_of
from vitalmend.stream.live.state import Stream
from vitalmend.stream.signals import AVERAGED, FILLED, in_unit

_REACH_MS = 2 * MINUTE_MS  # further than any crowd of copies
_MEAN_REACH_MS = MINUTE_MS // 2  # a mean's samples lie this far on each side


class Crowd(NamedTuple):
    """The chain that a new reading joins, oldest first."""

    standing: list[Sample]  # in the history
    copies: list[Sample]
    burst: Burst | None  # if the chain is known to be a fast feed


def crowd_around(stream: Stream, time: int) -> Crowd | None:
    history, close = stream.history, stream.policy.signal.close_ms
    if time - _REACH_MS > stream.newest and not stream.bursts:
        return None
    start, stop = time - _REACH_MS, time + _REACH_MS
    readings = _readings(history, start, stop)
    copies = (
        history.copies.samples(start, stop, stream.policy.signal.unit) if history.copies else []
    )
    plain = {known: index for known, (index, kind) in readings.items() if kind != AVERAGED}
    first = last = time
    times = sorted([*plain, *(copy.time for copy in copies)])
    for known in times:
        last = known if last < known <= last + close else last
    for known in reversed(times):
        first = known if first - close <= known < first else first

    spans = (b for b in stream.bursts or () if b.first - close <= time <= b.last + close)
    burst = next(spans, None)
    reach = close + (_MEAN_REACH_MS if time <= stream.newest else 0)
    if burst is None and any(abs(known - time) <= reach for known in readings.keys() - plain):
        burst = Burst.starting_at(time)
    crowd = Crowd(
        [_sample_at(stream, index) for known, index in plain.items() if first <= known <= last],
        [copy for copy in copies if first <= copy.time <= last],
        burst,
    )
    return crowd if any(crowd) else None


def meets_reading(stream: Stream, burst: Burst, time: int) -> bool:
    """Whether a backfill, growing at `time`, has come up to what the history holds."""
    reach = stream.policy.signal.close_ms + _MEAN_REACH_MS
    ahead = (time + 1, time + reach) if time == burst.last else (time - reach, time)
    return time < stream.newest and bool(_readings(stream.history, *ahead))


def has_mean(history: History, time: int) -> bool:
    """Whether a mean already covers these samples, or a reading stands at this very time."""
    near = _readings(history, time - _MEAN_REACH_MS // 2, time + _MEAN_REACH_MS // 2)
    return time in near or any(
        kind == AVERAGED and known // MINUTE_MS == time // MINUTE_MS
        for known, (_, kind) in near.items()
    )


def _readings(history: History, start: int, stop: int) -> dict[int, tuple[int, int]]:
    """The index and kind of each real reading, by its time."""
    return {
        history.time_at(index): (index, kind)
        for index in range(history.find(start), history.find(stop))
        if (kind := history.points[index] & KIND) < FILLED
    }


def _sample_at(stream: Stream, index: int) -> Sample:
    history, unit = stream.history, stream.unit
    point, time, level = history.points[index], history.time_at(index), history.level_at(index)
    microseconds, offset = history.microseconds_at(time), utc_offset_of(point)
    return Sample(time, microseconds, offset, in_unit(level, unit), unit, level, point & KIND)
