"""The alerts about the sensors themselves: unusable input, a wrong clock, a stuck value, two that
disagree."""

from operator import attrgetter

from vitalmend.models.durations import HOUR_MS, MINUTE_MS
from vitalmend.stream.clinical.episodes import is_beyond
from vitalmend.stream.history.samples import ON_TRACE, RIVAL, STANDBY, Sample
from vitalmend.stream.history.sources import comparisons
from vitalmend.stream.live.notices import CLEARS_AFTER_MS, raise_notice
from vitalmend.stream.live.paging import OLDEST_PAGED_MS, Pager
from vitalmend.stream.live.state import Notice, Stream
from vitalmend.stream.signals import FILLED, MEASURED, in_unit

_STUCK_MS = 3 * HOUR_MS
_FEWEST_STUCK_READINGS = 10
_DISAGREE_MS = 13 * MINUTE_MS  # 15 minutes, less jitter
_COMPARED_MS = 35 * MINUTE_MS
_SAME_PACE_MS = 90_000


def report_fault(
    stream: Stream, pager: Pager, time: int, detail: str, urgent_value: float | None = None
) -> None:
    """Input that cannot be used. It is urgent if it holds a value that would have been."""
    if stream.policy.signal.context_only or time + CLEARS_AFTER_MS["data_fault"] <= stream.latest:
        return
    severity = "warning" if urgent_value is None else "urgent"
    notice = Notice(time, severity, time, urgent_value, detail)  # type: ignore[arg-type]
    raise_notice(stream, pager, "data_fault", notice, time)


def report_misdated(stream: Stream, pager: Pager, time: int, detail: str, sample: Sample) -> None:
    """A reading that cannot be placed in time must not hide an urgent low."""
    rules = stream.policy.rules
    urgent = any(
        rule.severity == "urgent" and not rule.minutes
        for rule, edge in zip(rules.rules, rules.edges, strict=True)
        if is_beyond(rule, edge, sample.level, sample.kind)
    )
    if urgent:
        detail += ", and it reads an urgent low"
    report_fault(
        stream, pager, time, detail, in_unit(sample.level, stream.unit) if urgent else None
    )


def report_no_signal(stream: Stream, pager: Pager, time: int) -> None:
    """A zero from a monitor whose signal was working."""
    policy = stream.policy
    recent = time - stream.newest <= policy.on_time_ms(stream.cadence)
    if (
        policy.expects_data
        and time > stream.newest
        and (recent or stream.open_notice("signal_suspect"))
    ):
        raise_notice(stream, pager, "signal_suspect", Notice(time, "warning", time), time)


def check_clock(stream: Stream, pager: Pager, sample: Sample, now: int) -> None:
    """For a live reading from the past. A backfill comes at once, and a wrong clock at its pace."""
    behind = stream.behind
    if stream.latest - sample.time < 2 * stream.cadence * MINUTE_MS:
        stream.behind = None
        return
    if behind is None or now - behind[1] > _SAME_PACE_MS // 2 or sample.time > behind[0]:
        stream.behind = sample.time, now
    if (
        behind
        and now - behind[1] > _SAME_PACE_MS // 2
        and behind[1] > (stream.heard_at or 0) + 1000
    ):
        advance = sample.time - behind[0]
        if advance > 0 and abs(advance - (now - behind[1])) < _SAME_PACE_MS:
            minutes = round((now - sample.time) / MINUTE_MS)
            detail = (
                f"the device's clock seems to have stepped back, and is {minutes} minutes behind"
            )
            report_misdated(stream, pager, stream.latest, detail, sample)


def check_stuck(stream: Stream, pager: Pager) -> None:
    """A glucose sensor that has given one value for hours, and not at its limit."""
    history, limits = stream.history, stream.policy.signal.sensor_range
    level = history.level_at(-1)
    if limits is None or not limits[0] < level < limits[1] or stream.open_notice("sensor_stuck"):
        return
    readings, start = 0, stream.newest
    for index in range(len(history.points) - 1, -1, -1):
        time, earlier, kind = history.point_at(index)
        if kind < FILLED:
            if kind != MEASURED or earlier != level:
                break
            readings, start = readings + 1, time
    if stream.newest - start >= _STUCK_MS and readings >= _FEWEST_STUCK_READINGS:
        detail = "the sensor has given the very same value for three hours"
        notice = Notice(start, "warning", stream.newest, in_unit(level, stream.unit), detail)
        raise_notice(stream, pager, "sensor_stuck", notice, stream.newest)


def compare_sources(stream: Stream, pager: Pager, time: int) -> None:
    """After a reading at `time` that may be a second sensor's."""
    signal = stream.policy.signal
    if signal.context_only or stream.latest - time > OLDEST_PAGED_MS:
        return
    near = stream.samples(time - _COMPARED_MS, time + 1)
    readings = [one for one in near if one.role in (ON_TRACE, STANDBY, RIVAL)]
    readings.sort(key=attrgetter("time"))
    found = comparisons(readings, stream.cadence, signal.disagreement)
    since = None
    for compared_at, disagree in found:
        since = (since or compared_at) if disagree else None
    if (
        since
        and found[-1][0] > time - MINUTE_MS
        and (found[-1][0] - since >= _DISAGREE_MS or stream.open_notice("sources_disagree"))
    ):
        notice = Notice(since, "info", stream.latest, detail="two sensors differ by over 20%")
        raise_notice(stream, pager, "sources_disagree", notice, stream.latest)
