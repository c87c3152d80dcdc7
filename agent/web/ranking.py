"""Who comes first in the ward. These functions read the engine, so they run on its thread."""

from collections import Counter
from collections.abc import Generator, Iterable, Mapping

from vitalmend.agent.web.questions import ROWS_PER_PAGE, OpenAlert, WardQuestion, WardView
from vitalmend.stream.live.state import Stream

_SEVERITIES = ("urgent", "warning", "info")
# A subject's rank is the first of these that applies. What happens now comes before the day's sums.
(
    _URGENT_LOW,
    _URGENT,
    _WARNING_LOW,
    _WARNING,
    _LOW_READING,
    _INFO,
    _HIGH_READING,
    _WARNING_TARGET,
    _INFO_TARGET,
    _CALM,
    _PAUSED,
    _DISCHARGED,
) = range(12)
_OF_LOW = {"urgent": _URGENT_LOW, "warning": _WARNING_LOW, "info": _INFO}
_OF_OTHER = {"urgent": _URGENT, "warning": _WARNING, "info": _INFO}
_OF_TARGET = {"urgent": _URGENT, "warning": _WARNING_TARGET, "info": _INFO_TARGET}
_SUBJECTS_PER_STEP = 200


def open_alerts(stream: Stream) -> list[OpenAlert]:
    """Those that the alerts topic has open, worst first."""
    rules, runs = stream.policy.rules, stream.episodes.runs or {}
    alerts = []
    for entry in stream.episodes.open:
        rule, run = rules.rules[entry.rule], runs.get(entry.rule)
        chance = round(run.probability, 2) if run and run.probability < 1 else None
        alerts.append(OpenAlert(rule.kind, rule.severity, entry.start, chance))
    for kind, notice in (stream.notices or {}).items():
        alerts.append(OpenAlert(kind, notice.severity, notice.start, detail=notice.detail))
    for target in rules.targets:
        if (start := (stream.missed_targets or {}).get(target.metric)) is not None:
            alerts.append(OpenAlert("burden", target.severity, start, metric=target.metric))
    return sorted(alerts, key=lambda alert: _SEVERITIES.index(alert.severity))


def standing(streams: Iterable[Stream]) -> tuple[int, str | None]:
    """A subject's rank and worst severity. It builds no alert, as it runs for every subject."""
    ranks, severities = [], set()
    for stream in streams:
        rules = stream.policy.rules
        ranks.append(_rank_by_reading(stream))
        for entry in stream.episodes.open:
            rule = rules.rules[entry.rule]
            ranks.append((_OF_LOW if rule.low else _OF_OTHER)[rule.severity])
            severities.add(rule.severity)
        for notice in stream.notices.values() if stream.notices else ():
            ranks.append(_OF_OTHER[notice.severity])
            severities.add(notice.severity)
        for target in rules.targets if stream.missed_targets else ():
            if target.metric in (stream.missed_targets or ()):
                ranks.append(_OF_TARGET[target.severity])
                severities.add(target.severity)
    return min(ranks), min(severities, key=_SEVERITIES.index) if severities else None


def _rank_by_reading(stream: Stream) -> int:
    if stream.policy.status != "active":
        return _PAUSED if stream.policy.status == "paused" else _DISCHARGED
    if not stream.history.points:
        return _CALM
    rules, level = stream.policy.rules, stream.history.level_at(-1)
    if level < rules.calm_from:
        return _LOW_READING
    return _HIGH_READING if level > rules.calm_to else _CALM


def survey(
    ward: Mapping[str, Mapping[str, Stream]], question: WardQuestion
) -> Generator[None, None, tuple[WardView, list[str]]]:
    """The ward's counts, and the subjects of the page. Readings may be taken at each yield."""
    view, worst = WardView(), Counter[str | None]()
    search, after = question.search.strip().casefold(), (question.after_rank, question.after)
    subjects = list(ward)
    page: list[tuple[int, str]] = []
    for start in range(0, len(subjects), _SUBJECTS_PER_STEP):
        found = []
        for subject in subjects[start : start + _SUBJECTS_PER_STEP]:
            if own := ward.get(subject):
                rank, severity = standing(own.values())
                worst[severity] += 1
                if not search or search in subject.casefold():
                    found.append((rank, subject))
        view.matching += len(found)
        found = [place for place in found if place > after]
        view.following += len(found)
        page = sorted(page + found)[:ROWS_PER_PAGE]
        yield
    view.subjects = worst.total()
    view.by_severity = {severity: worst[severity] for severity in _SEVERITIES}
    return view, [subject for _, subject in page]
