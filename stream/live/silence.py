"""The alerts about when readings come: `no_data` and `feed_late`."""

import numpy as np

from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.queries import GAP_MINUTES
from vitalmend.stream.clinical.low_soon import chance_low_now
from vitalmend.stream.live.alerts import last_reading
from vitalmend.stream.live.notices import end_notice, raise_notice
from vitalmend.stream.live.paging import OLDEST_PAGED_MS, Pager
from vitalmend.stream.live.rhythm import BURST_QUIET_MS, PROMPT_MS
from vitalmend.stream.live.state import Notice, Outlook, Stream
from vitalmend.stream.messages import Severity
from vitalmend.stream.signals import in_unit
from vitalmend.stream.time import FOREVER

_JITTER_MS = MINUTE_MS
_UPDATE_EVERY_MS = 5 * MINUTE_MS  # the chance of a low, while a gap is open
_NOTABLE_CHANGE = 0.05


def tolerated_ms(stream: Stream) -> int:
    """How long a silence may last. It is cut short where the person is likely to be low."""
    usual, outlook = stream.policy.silence_ms(stream.cadence), _outlook(stream)
    if outlook and outlook.urgent_after_minutes and not stream.policy.no_data_ms:
        return min(usual, outlook.urgent_after_minutes * MINUTE_MS + _JITTER_MS)
    return usual


def silence_due(stream: Stream, now: int) -> int:
    """By the clock, when `no_data` is next to be raised or brought up to date."""
    if not stream.policy.expects_data or not stream.recent.points:
        return FOREVER
    began = _silence_began(stream)
    if stream.open_notice("no_data") is None:
        settled = stream.rhythm.last_arrival + BURST_QUIET_MS if stream.rhythm else 0
        return max(began + tolerated_ms(stream) + 1, settled)
    if _outlook(stream) is None or now - began > GAP_MINUTES[-1] * MINUTE_MS:
        return FOREVER
    return now + _UPDATE_EVERY_MS - (now - began) % _UPDATE_EVERY_MS


def check_silence(stream: Stream, pager: Pager, now: int) -> None:
    if stream.open_notice("no_data") or now >= silence_due(stream, now):
        raise_no_data(stream, pager, now, now - _silence_began(stream))


def raise_no_data(stream: Stream, pager: Pager, as_of: int, silent_ms: int) -> None:
    """Raise it, or publish it again if it has become urgent or a low likelier."""
    last, chance = last_reading(stream), None
    if last is None:
        return
    if outlook := _outlook(stream):
        percent = np.frombuffer(outlook.percent_low, np.uint8).astype(np.float32)
        chance = chance_low_now(percent / np.float32(100), silent_ms / MINUTE_MS)
    probability = None if chance is None else round(chance, 2)
    severity, value = _severity(stream, last.level, silent_ms), in_unit(last.level, stream.unit)
    if (notice := stream.open_notice("no_data")) is None:
        notice = Notice(stream.latest, severity, last_value=value, probability=probability)
        raise_notice(stream, pager, "no_data", notice, as_of)
        end_notice(stream, pager, "low_soon", stream.latest, "signal_lost")
        return
    worse = severity == "urgent" != notice.severity
    if worse or abs((probability or 0) - (notice.probability or 0)) >= _NOTABLE_CHANGE:
        notice.probability, notice.last_value = probability, value
        notice.severity = "urgent" if worse else notice.severity
        stream.put_notice("no_data", notice)
        pager.publish_notice(stream, "no_data", notice, "updated", as_of)


def silence_is_over(stream: Stream, now: int | None) -> bool:
    """After a new reading. One that is itself overdue does not show that the feed is back."""
    return now is None or now <= _silence_began(stream) + stream.policy.silence_ms(stream.cadence)


def _silence_began(stream: Stream) -> int:
    """By the clock: when the latest reading came, or would have on a usual day."""
    heard, rhythm, policy = stream.heard_at or 0, stream.rhythm, stream.policy
    # A new feed that starts stale may be late or may have died. Only waiting will tell.
    unknown = rhythm and not rhythm.is_learnt
    if stream.timed_by_arrival or (
        unknown and heard - stream.latest > policy.on_time_ms(stream.cadence)
    ):
        return heard + policy.delay_ms
    return min(stream.latest, heard) + max(policy.delay_ms, rhythm.allowance_ms if rhythm else 0)


def _outlook(stream: Stream) -> Outlook | None:
    return stream.outlook if stream.outlook and stream.outlook.time == stream.newest else None


def _severity(stream: Stream, level: float, silent_ms: int) -> Severity:
    rules, outlook = stream.policy.rules, _outlook(stream)
    in_low = any(rules.rules[one.rule].low and one.confirmed for one in stream.episodes.open)
    # One low glucose reading is believed, while an ICU monitor gives many a stray one.
    was_low = stream.policy.signal.cgm and level < rules.calm_from
    likely_low = outlook and 0 < outlook.urgent_after_minutes * MINUTE_MS <= silent_ms
    return "urgent" if in_low or was_low or likely_low else "warning"


def lateness_has_changed(stream: Stream) -> bool:
    """Whether `feed_late` is to be raised or ended."""
    rhythm, limit = stream.rhythm, stream.policy.on_time_ms(stream.cadence)
    if stream.open_notice("feed_late"):
        # Every remembered burst must be on time, or a feed near the limit would flap.
        return rhythm is None or rhythm.worst_ms <= max(
            limit * 3 // 4, stream.policy.delay_ms, PROMPT_MS
        )
    return rhythm is not None and rhythm.usual_ms > limit and stream.policy.expects_data


def check_lateness(stream: Stream, pager: Pager, now: int) -> None:
    if not lateness_has_changed(stream):
        return
    if stream.open_notice("feed_late") or stream.rhythm is None:
        end_notice(stream, pager, "feed_late", now, "recovered")
        return
    lateness = stream.rhythm.usual_ms
    effect = (
        "too late to page" if now - stream.latest >= OLDEST_PAGED_MS else "so alerts are late too"
    )
    detail = (
        f"readings arrive up to {round(lateness / MINUTE_MS)} minutes after their own time, "
        f"{effect}: the feed is delayed, or the device's clock is behind"
    )
    raise_notice(stream, pager, "feed_late", Notice(now, "warning", detail=detail), now)
