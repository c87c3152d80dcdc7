"""Who comes first in the ward. These functions read the engine, so they run on its thread."""

import heapq
from collections import Counter
from collections.abc import Generator, Iterable, Mapping

from agent.web.questions import ROWS_PER_PAGE, OpenAlert, WardQuestion, WardView
from stream.state import Stream

_SEVERITIES = ("urgent", "warning", "info")
# Within a severity: a low, then anything else that is under way, then a missed daily target.
_LOW, _UNDER_WAY, _TARGET = range(3)
_RANKS_PER_SEVERITY = 3
_OUT_OF_RANGE, _CALM, _PAUSED, _DISCHARGED = range(9, 13)
_SUBJECTS_PER_STEP = 200


def open_alerts(stream: Stream) -> list[OpenAlert]:
    """Those that the alerts topic has open, worst first."""
    rules, runs = stream.care.rules, stream.episodes.runs or {}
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


def rank_of(streams: Iterable[Stream]) -> int:
    """Lower is worse. It builds no alert, because it runs for every subject."""
    rank = _DISCHARGED
    for stream in streams:
        rules, history = stream.care.rules, stream.history
        if stream.care.status != "active":
            rank = min(rank, _PAUSED if stream.care.status == "paused" else _DISCHARGED)
        elif history.points and not rules.calm_from <= history.level_at(-1) <= rules.calm_to:
            rank = min(rank, _OUT_OF_RANGE)
        elif rank > _CALM:
            rank = _CALM
        for entry in stream.episodes.open:
            rule = rules.rules[entry.rule]
            rank = min(rank, _rank(rule.severity, _LOW if rule.low else _UNDER_WAY))
        if stream.notices:
            rank = min(rank, *(_rank(n.severity, _UNDER_WAY) for n in stream.notices.values()))
        if missed := stream.missed_targets:
            for target in rules.targets:
                if target.metric in missed:
                    rank = min(rank, _rank(target.severity, _TARGET))
    return rank


def _rank(severity: str, within: int) -> int:
    return _SEVERITIES.index(severity) * _RANKS_PER_SEVERITY + within


def survey(
    ward: Mapping[str, Mapping[str, Stream]], question: WardQuestion
) -> Generator[None, None, tuple[WardView, list[str]]]:
    """The ward's counts, and the subjects of the page. Readings may be taken at each yield."""
    view, ranks = WardView(), Counter[int]()
    search, after = question.search.strip().casefold(), (question.after_rank, question.after)
    subjects = list(ward)
    page: list[tuple[int, str]] = []
    for start in range(0, len(subjects), _SUBJECTS_PER_STEP):
        found = [
            (rank_of(ward[subject].values()), subject)
            for subject in subjects[start : start + _SUBJECTS_PER_STEP]
            if subject in ward
        ]
        ranks.update(rank for rank, _ in found)
        if search:
            found = [place for place in found if search in place[1].casefold()]
        view.matching += len(found)
        found = [place for place in found if place > after]
        view.following += len(found)
        page = heapq.nsmallest(ROWS_PER_PAGE, page + found)
        yield
    view.subjects = ranks.total()
    view.by_severity = {
        severity: sum(ranks[_rank(severity, within)] for within in range(_RANKS_PER_SEVERITY))
        for severity in _SEVERITIES
    }
    return view, [subject for _, subject in page]
