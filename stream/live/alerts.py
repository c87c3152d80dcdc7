"""Builds the alert messages: episodes, notices about the feed, and missed daily targets."""

from typing import Any

from vitalmend.models.queries import MINUTE_MS
from vitalmend.stream.clinical.rules import Target
from vitalmend.stream.live.episode_ids import Change
from vitalmend.stream.live.state import Notice, Stream
from vitalmend.stream.messages import SCHEMA_VERSION, Alert, AlertState, Burden, EndReason, Severity
from vitalmend.stream.signals import in_unit
from vitalmend.stream.time import FOREVER, moment

# Usable readings must last this long before a notice ends, so that it does not flap.
_CLEARS_AFTER_MS = {"no_data": 0, "signal_suspect": 5 * MINUTE_MS, "data_fault": 15 * MINUTE_MS}
# A missed target ends once the day is better than it by this share of the room that it allows.
_TARGET_MARGIN = 0.2


def episode_alerts(stream: Stream, changes: list[Change]) -> list[Alert]:
    rules, unit = stream.policy.rules.rules, stream.unit
    alerts = []
    for state, entry, run, parent_born in changes:
        rule = rules[entry.rule]
        alert = _alert(stream, rule.kind, entry.born, entry.start, rule.severity, state)
        alert.threshold = in_unit((run or rule).threshold, unit)
        if run is not None:
            alert.live = entry.live
            alert.extreme = in_unit(run.extreme, unit)
            alert.measured_minutes = (run.measured_ms + 3000) // 6000 / 10
            if run.filled_ms:
                alert.filled_minutes = (run.filled_ms + 3000) // 6000 / 10
                alert.probability = round(run.probability, 2)
            if parent_born is not None:
                alert.parent_id = f"{stream.subject}/{stream.signal}/{rule.parent}/{parent_born}"
            if run.end != FOREVER:
                alert.end, alert.end_reason = moment(run.end), run.end_reason
        alerts.append(alert)
    return alerts


def raise_notice(stream: Stream, kind: str, notice: Notice, as_of: int, live: bool) -> list[Alert]:
    """Open a notice, or note that the cause of an open one goes on."""
    notices = stream.notices = stream.notices or {}
    stream.notes_changed = True
    if kind in notices:
        notices[kind].seen = max(notices[kind].seen, notice.seen)
        return []
    notices[kind] = notice
    stream.refresh()
    return [_notice_alert(stream, kind, notice, "started", as_of=moment(as_of), live=live)]


def raise_no_data(stream: Stream, as_of: int, live: bool) -> list[Alert]:
    rules, level = stream.policy.rules, _last_level(stream)
    low = level < rules.calm_from or any(rules.rules[e.rule].low for e in stream.episodes.open)
    notice = Notice(stream.newest, "urgent" if low else "warning", last_value=last_value(stream))
    return raise_notice(stream, "no_data", notice, as_of, live)


def last_value(stream: Stream) -> float:
    return in_unit(_last_level(stream), stream.unit)


def _last_level(stream: Stream) -> float:
    for burst in stream.bursts or ():
        if burst.minute is not None and burst.last > stream.newest:  # not yet in the history
            return burst.minute[2] / burst.minute[3]
    return stream.history.level_at(-1)


def clear_notices(stream: Stream) -> list[Alert]:
    """End the notices that the newest reading has outlasted."""
    over = [
        kind
        for kind, notice in (stream.notices or {}).items()
        if stream.newest >= notice.seen + _CLEARS_AFTER_MS[kind]
    ]
    if over == ["no_data"] and "signal_suspect" in (stream.notices or ()):
        return []  # a lone reading between a loose lead's zeros does not bring the signal back
    return end_notices(stream, over, stream.newest, "recovered")


def end_notices(stream: Stream, kinds: list[str], end: int, reason: EndReason) -> list[Alert]:
    alerts = []
    for kind in kinds:
        if stream.notices and (notice := stream.notices.pop(kind, None)):
            stream.notices, stream.notes_changed = stream.notices or None, True
            at = moment(max(end, notice.start))
            alerts.append(
                _notice_alert(stream, kind, notice, "ended", end=at, as_of=at, end_reason=reason)
            )
    return alerts


def target_alerts(
    stream: Stream, targets: tuple[Target, ...], day: Burden, time: int, live: bool
) -> list[Alert]:
    """Compare a day's burden, with its fills, with the targets."""
    missed = stream.missed_targets or {}
    alerts = []
    for target in targets if day.sufficient else ():
        value = day.with_fills[target.metric]
        assert value is not None
        room, used = (100 - target.limit, 100 - value) if target.floor else (target.limit, value)
        state: AlertState
        if target.metric not in missed:
            if used < room:
                continue
            state, missed[target.metric] = "started", time
        else:
            state = "updated" if used >= room * (1 - _TARGET_MARGIN) else "ended"
        alert = _target_alert(stream, target.metric, missed[target.metric], target.severity, state)
        alert.threshold, alert.live = target.limit, live and state != "ended"
        alert.measured, alert.with_fills = day.measured[target.metric], value
        alert.as_of, alert.revision = day.time, day.revision
        alert.utc_offset_minutes = day.utc_offset_minutes
        if state == "ended":
            alert.end, alert.end_reason = day.time, "recovered"
            del missed[target.metric]
        stream.notes_changed |= state != "updated"
        alerts.append(alert)
    stream.missed_targets = missed or None
    return alerts


def end_targets(stream: Stream, metrics: list[str], reason: EndReason) -> list[Alert]:
    severities = {target.metric: target.severity for target in stream.policy.rules.targets}
    alerts = []
    for metric in metrics:
        if stream.missed_targets and metric in stream.missed_targets:
            start, stream.notes_changed = stream.missed_targets.pop(metric), True
            alert = _target_alert(stream, metric, start, severities.get(metric, "info"), "ended")
            alert.end, alert.end_reason = alert.as_of, reason
            alerts.append(alert)
    return alerts


def _target_alert(
    stream: Stream, metric: str, start: int, severity: Severity, state: AlertState
) -> Alert:
    alert = _alert(stream, "burden", f"{metric}-{start}", start, severity, state)
    alert.metric, alert.unit = metric, "%"
    return alert


def _notice_alert(
    stream: Stream, kind: str, notice: Notice, state: AlertState, **fields: Any
) -> Alert:
    alert = _alert(stream, kind, notice.start, notice.start, notice.severity, state)
    alert.last_value, alert.detail = notice.last_value, notice.detail
    for name, value in fields.items():
        setattr(alert, name, value)
    return alert


def _alert(
    stream: Stream, kind: str, born: int | str, start: int, severity: Severity, state: AlertState
) -> Alert:
    return Alert(
        schema_version=SCHEMA_VERSION,
        id=f"{stream.subject}/{stream.signal}/{kind}/{born}",
        subject=stream.subject,
        signal=stream.signal,
        kind=kind,
        severity=severity,
        state=state,
        start=moment(start),
        utc_offset_minutes=stream.utc_offset,
        unit=stream.unit,
        as_of=moment(stream.newest if stream.newest > start else start),
        live=False,
        revision=stream.revision,
    )
