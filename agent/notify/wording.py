"""The text of a message. It is plain, so that it reads the same in an SMS and in an email."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Literal, NamedTuple
from urllib.parse import urlencode

from vitalmend.agent.notify.event import URGENT, Event, Reason
from vitalmend.stream.messages import Alert
from vitalmend.stream.signals import GLUCOSE, SIGNALS, UNITS, in_unit, to_level
from vitalmend.stream.text import printable
from vitalmend.stream.time import milliseconds

AGENT_FAULT = "agent_fault"  # the kind of the agent's own trouble
STALE_MINUTES = 15

_KINDS = {
    "hypo_l1": "low glucose",
    "hypo_l2": "very low glucose",
    "hypo_extended": "low glucose for over two hours",
    "urgent_low": "very low glucose",
    "low_soon": "low glucose expected",
    "hyper_l1": "high glucose",
    "hyper_l2": "very high glucose",
    "hyper_extended": "prolonged very high glucose",
    "hypotension": "low blood pressure",
    "acute_hypotension": "sustained very low blood pressure",
    "tachycardia": "fast heart rate",
    "bradycardia": "slow heart rate",
    "tachypnea": "fast breathing",
    "bradypnea": "slow breathing",
    "desaturation": "low oxygen saturation",
    "low_systolic": "low systolic pressure",
    "high_systolic": "high systolic pressure",
    "burden": "24-hour {signal} target missed",
    "no_data": "no {signal} readings",
    "data_fault": "unusable {signal} readings",
    "signal_suspect": "{signal} fell to zero",
    "sensor_stuck": "{signal} sensor stuck",
    "sources_disagree": "{signal} sensors disagree",
    "feed_late": "{signal} readings come late",
    AGENT_FAULT: "monitoring is impaired",
}
_NO_READINGS = ("no_data", "signal_suspect", "data_fault")
_BOUNDS: dict[str | None, str] = {"below_range": "under ", "above_range": "over "}
# Only a recovery is good news, and no other ending may read like one.
_ENDINGS: dict[str | None, tuple[str, str]] = {
    "recovered": ("All clear", ""),
    "signal_lost": ("Outcome unknown", "The readings stopped before a recovery was seen."),
    "discharged": ("No longer watched", "The person was discharged."),
    "paused": ("No longer watched", "Monitoring was paused."),
    "retracted": ("Withdrawn", "Later data replaced the readings that it rested on."),
}

Tone = Literal["info", "success", "warning", "failure"]  # Apprise's types of message


class Message(NamedTuple):
    title: str
    body: str
    tone: Tone


def message_about(
    event: Event,
    reason: Reason,
    now_ms: int,
    unit: str | None,
    page_url: str | None,
    others: Iterable[Event] = (),
) -> Message:
    lines = list(facts_of(event, now_ms, unit))
    if reason in ("all_clear", "missed"):
        last = event.latest
        lead, cause = _ENDINGS.get(last.end_reason or last.state, _ENDINGS["recovered"])
        still_open = [name_of(one.headline) for one in others if one.headline.kind != "burden"]
        tone: Tone = "info" if cause or still_open else "success"
        if reason == "missed":
            lead, tone = "Missed", "warning"
            lines.insert(0, "This alert ended before the message could be sent.")
        elif tone == "info" and not cause:
            lead = "Ended"
        lines += [cause] if cause else []
        lines += [f"Still open: {', '.join(still_open)}."] if still_open else []
        title = f"{lead}: {title_of(event)}"
    else:
        is_urgent = event.rank == URGENT and event.is_urgent
        tone = "failure" if is_urgent else "warning" if event.rank > 1 else "info"
        lead = {"again": "Back again, ", "worse": "Worse, ", "reminder": "Reminder, "}.get(
            reason, ""
        )
        severity = "URGENT" if is_urgent else event.headline.severity
        title = _capital(f"{lead}{severity}: {title_of(event)}")
        if (age := _age_minutes(event.latest, now_ms)) >= STALE_MINUTES:
            title += f" (last reading {_span(age)} ago)"
    if page_url:
        fragment = f"#{urlencode({'subject': event.subject})}" if event.subject else ""
        lines.append(page_url.partition("#")[0] + fragment)
    return Message(title, "\n".join(lines) or title, tone)


def trial_message(page_url: str | None) -> Message:
    lines = ["Alerts will reach you here. This message is not about anyone.", page_url]
    return Message("Test from vitalmend", "\n".join(filter(None, lines)), "info")


def title_of(event: Event) -> str:
    return f"{printable(event.subject) or 'vitalmend'}, {name_of(event.headline)}"


def name_of(alert: Alert) -> str:
    return _KINDS.get(alert.kind, alert.kind.replace("_", " ")).format(signal=_signal(alert))


def facts_of(event: Event, now_ms: int, unit: str | None) -> Iterator[str]:
    alert, latest = event.headline, event.latest
    if latest.last_value is not None:
        value = _BOUNDS.get(latest.last_status, "") + _level(latest, latest.last_value, unit)
        age = _age_minutes(latest, now_ms)
        parts = value, _trend(latest, unit), f"{_span(age)} ago" if age else "just now"
        is_lost = alert.kind in _NO_READINGS and event.over_ms is None
        lead = "The last usable reading was" if is_lost else _capital(_signal(latest))
        yield f"{lead} {', '.join(filter(None, parts))}."
    if alert.kind == "low_soon":
        when = f" at about {_clock(alert, alert.expected_at)}" if alert.expected_at else ""
        if event.over_ms is None:
            yield f"A low may begin{when}. This is a forecast, not a measurement."
    elif alert.metric and alert.with_fills is not None:
        metric = alert.metric.replace("_", " ")
        yield f"Time {metric} was {alert.with_fills:.1f}% of the last 24 hours, with gaps filled."
    else:
        yield _course(event, unit)
    if alert.probability is not None and alert.probability < 1 and alert.kind != "low_soon":
        yield "It rests partly on estimates for a gap in the readings."
    if alert.detail:
        yield _capital(printable(alert.detail).rstrip(".")) + "."


def _course(event: Event, unit: str | None) -> str:
    alert = event.headline
    episodes = [one for one in event.alerts.values() if one.kind != "low_soon"]
    course = f"Began at {_clock(alert, min(one.start for one in episodes))}"
    if event.over_ms is not None and (ends := [one.end for one in episodes if one.end]):
        course += f" and ended at {_clock(alert, max(ends))}"
    if alert.extreme is None or (alert.extreme == event.latest.last_value and not event.over_ms):
        return f"{course}."
    return f"{course}. It reached {_level(alert, alert.extreme, unit)}."


def _signal(alert: Alert) -> str:
    return SIGNALS[alert.signal].label.lower() if alert.signal in SIGNALS else alert.signal


def _level(alert: Alert, value: float, unit: str | None) -> str:
    if unit and unit != alert.unit and alert.signal == GLUCOSE.name:
        value = in_unit(to_level(value, alert.unit), unit)
    else:
        unit = alert.unit
    digits = UNITS[unit].decimals if unit in UNITS else 1
    return f"{value:.{digits}f}{'' if unit.startswith(('/', '%')) else ' '}{unit}"


def _trend(alert: Alert, unit: str | None) -> str:
    """The change in five minutes, which is how glucose displays give it."""
    if alert.trend is None:
        return ""
    change = _level(alert, 5 * abs(alert.trend), unit)
    if not change.lstrip("0.")[:1].isdigit():
        return "steady"
    return f"{'rising' if alert.trend > 0 else 'falling'} by {change} in 5 min"


def _age_minutes(alert: Alert, now_ms: int) -> int:
    if alert.kind == AGENT_FAULT:
        return 0
    return max(0, now_ms - milliseconds(alert.last_time or alert.as_of)) // 60_000


def _span(minutes: int) -> str:
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24} days"
    return " ".join(f"{count} {unit}" for count, unit in ((hours, "h"), (minutes, "min")) if count)


def _clock(alert: Alert, time: datetime) -> str:
    """On the person's own clock. Offset zero often means that the feed gives no zone."""
    offset = alert.utc_offset_minutes
    return f"{time + timedelta(minutes=offset):%H:%M}{'' if offset else ' UTC'}"


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
