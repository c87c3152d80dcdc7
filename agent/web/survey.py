"""A pass over the ward, for its counts and one page; and the sum of several workers' passes."""

import unicodedata
from bisect import insort
from collections.abc import Generator, Iterable, Mapping, Sequence

from vitalmend.agent.web.describe import describe_streams
from vitalmend.agent.web.questions import (
    ROWS_PER_PAGE,
    URGENT_CASES_NAMED,
    Row,
    UrgentCase,
    WardQuestion,
    WardView,
)
from vitalmend.agent.web.ranking import SEVERITIES, Standing, standing
from vitalmend.agent.web.weekly import Reviewed, Reviewer
from vitalmend.stream.live import published
from vitalmend.stream.live.state import Stream
from vitalmend.stream.text import natural_order

_EXACT_MATCH = -1  # ahead of every rank
_STROKED = str.maketrans("øłđħ\N{LATIN SMALL LETTER DOTLESS I}", "oldhi")  # these do not decompose

_Place = tuple[int, float, tuple[list[str], str]]


def survey(
    ward: Mapping[str, Mapping[str, Stream]],
    question: WardQuestion,
    now: int,
    reviews: dict[str, Reviewed],
) -> Generator[None, None, WardView]:
    """It reads the engine, so it runs on its thread. Readings may be taken at each yield."""
    view, page = WardView(by_severity=dict.fromkeys(SEVERITIES, 0)), _Page(question)
    reviewer = Reviewer(reviews, now)
    for subject in list(ward):
        yield
        if not (own := ward.get(subject)):
            continue
        alerts_by_stream = [(stream, published.open_in_brief(stream)) for stream in own.values()]
        _count(view, subject, [alert for _, alerts in alerts_by_stream for alert in alerts])
        if question.view == "now":
            page.consider(subject, standing(alerts_by_stream))
        elif reviewed := reviewer.review(own):
            view.to_call += bool(reviewed.reasons)
            page.consider(subject, reviewed.standing)
    reviewer.forget_all_but(ward)
    view.unreviewed = reviewer.waiting
    view.matching, view.following, view.urgent = page.matching, page.following, _newest(view.urgent)
    for rank, height, (_, subject) in page.places:
        if own := ward.get(subject):
            status = next(iter(own.values())).policy.status
            reviewed = reviews.get(subject) if question.view == "week" else None
            review = reviewed.described() if reviewed else None
            streams = yield from describe_streams(own, now, whole=False)
            view.rows.append(Row(subject, status, rank, -height, streams, review))
    return view


def combined(parts: Sequence[WardView]) -> WardView:
    rows = [row for part in parts for row in part.rows]
    rows.sort(key=lambda row: _place(row.rank, row.depth, row.subject))
    return WardView(
        subjects=sum(part.subjects for part in parts),
        by_severity={key: sum(part.by_severity[key] for part in parts) for key in SEVERITIES},
        urgent=_newest(case for part in parts for case in part.urgent),
        to_call=sum(part.to_call for part in parts),
        unreviewed=sum(part.unreviewed for part in parts),
        matching=sum(part.matching for part in parts),
        following=sum(part.following for part in parts),
        rows=rows[:ROWS_PER_PAGE],
    )


class _Page:
    """Keeps the first places among the subjects that match a question and follow its `after`."""

    def __init__(self, question: WardQuestion) -> None:
        self.matching = self.following = 0
        self.places: list[_Place] = []
        self._search = _plain(question.search.strip())
        after = _place(question.after_rank, question.after_depth, question.after)
        self._after = after if question.after else None

    def consider(self, subject: str, its: Standing) -> None:
        rank, depth = its
        if self._search:
            if self._search not in (name := _plain(subject)):
                return
            rank = _EXACT_MATCH if name == self._search else rank
        self.matching += 1
        if self._after is None or _compare(rank, depth, subject, self._after) > 0:
            self.following += 1
            is_full = len(self.places) == ROWS_PER_PAGE
            if not is_full or _compare(rank, depth, subject, self.places[-1]) < 0:
                insort(self.places, _place(rank, depth, subject))
                del self.places[ROWS_PER_PAGE:]


def _place(rank: int, depth: float, subject: str) -> _Place:
    return rank, -depth, natural_order(subject)


def _compare(rank: int, depth: float, subject: str, place: _Place) -> int:
    """Negative if the subject comes before `place`. Only a tie needs its name's slow sort key."""
    if (rank, -depth) != place[:2]:
        return -1 if (rank, -depth) < place[:2] else 1
    name = natural_order(subject)
    return (name > place[2]) - (name < place[2])


def _count(view: WardView, subject: str, alerts: list[published.Brief]) -> None:
    view.subjects += 1
    if alerts:
        view.by_severity[min((alert.severity for alert in alerts), key=SEVERITIES.index)] += 1
        view.urgent += _newest(
            UrgentCase(subject, alert.kind, alert.since)
            for alert in alerts
            if alert.severity == "urgent"
        )[:1]


def _newest(cases: Iterable[UrgentCase]) -> list[UrgentCase]:
    return sorted(cases, key=lambda case: (-case.since, case.subject))[:URGENT_CASES_NAMED]


def _plain(name: str) -> str:
    """Without case or accents, whichever Unicode form it came in."""
    if name.isascii():
        return name.lower()
    letters = unicodedata.normalize("NFKD", name).casefold().translate(_STROKED)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
