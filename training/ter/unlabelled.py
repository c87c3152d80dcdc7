"""Measures that need no labels."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler, normalize

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import HISTORY_MS, EmbeddingQuery, Trace
from vitalmend.models.ter import features
from vitalmend.models.ter.features import Floats
from vitalmend.training.people import Record
from vitalmend.training.ter.episodes import (
    People,
    cohort_weights,
    evidence_error,
    read_across,
)
from vitalmend.training.ter.methods import Method, query_at, raw_evidence
from vitalmend.training.ter.probes import ridge_by_person
from vitalmend.training.ter.stages import z_scores

OUTCOMES = ("time below range", "time above range", "CV")
_ENOUGH_COVERAGE = 0.7
_RETRIEVED_WEEKS = 8  # a person's first ones, so that long recordings do not fill the gallery
_SCORED_DAYS = 10  # likewise
_FEWEST_SCORED_DAYS = 60  # in all: of under six records, each gives more
_ROUNDING = 1e-4  # of a coordinate's size: one that varies by less is constant


class Windows(NamedTuple):
    queries: list[EmbeddingQuery]
    people: NDArray[np.str_]
    cohorts: NDArray[np.str_]
    followed: NDArray[np.bool_]  # whether the next window is the very next period of its record


def windows(records: Sequence[Record], step_ms: int, most: int | None = None) -> Windows:
    """Histories that end every `step_ms`, where that last stretch was well covered."""
    queries, owners, places = [], [], []
    for index, record in enumerate(records):
        times = record.series.times
        ends = range(int(times[0]) + step_ms, int(times[-1]) + step_ms, step_ms)
        for place, end in enumerate(ends[:most]):
            stretch, query = query_at(record, end, step_ms), query_at(record, end)
            if stretch and query:
                measured_ms = features.measured_ms(stretch.trace, stretch.cadence_minutes)
                if measured_ms >= _ENOUGH_COVERAGE * step_ms:
                    queries.append(query)
                    owners.append(record)
                    places.append((index, place))
    present = set(places)
    return Windows(
        queries,
        np.array([record.person for record in owners], str),
        np.array([record.cohort for record in owners], str),
        np.array([(index, place + 1) in present for index, place in places], bool),
    )


def weeks(records: Sequence[Record]) -> Windows:
    return windows(records, HISTORY_MS)


def days(records: Sequence[Record]) -> Windows:
    return windows(records, DAY_MS, max(_SCORED_DAYS, _FEWEST_SCORED_DAYS // max(len(records), 1)))


def halves(whole: Windows) -> tuple[Windows, Windows]:
    """Each person's earlier windows, and their later ones."""
    later = np.zeros(len(whole.people), bool)
    for person in np.unique(whole.people):
        own = np.flatnonzero(whole.people == person)
        later[own[(len(own) + 1) // 2 :]] = True

    def part(rows: NDArray[np.bool_]) -> Windows:
        queries = list(compress(whole.queries, rows))
        return Windows(queries, whole.people[rows], whole.cohorts[rows], whole.followed[rows])

    return part(~later), part(later)


def next_week(method: Method, fit: Windows, scored: Windows) -> list[float]:
    """R² for each of `OUTCOMES` a week on, of a ridge regression fitted on other people."""
    if len(set(fit.people[fit.followed])) < 2 or scored.followed.sum() < 2:
        return [np.nan] * len(OUTCOMES)

    def table(part: Windows) -> tuple[Floats, Floats]:
        rows = np.flatnonzero(part.followed)
        later = (part.queries[row + 1].trace.values for row in rows)
        outcomes = [((v < 70).mean(), (v > 180).mean(), v.std() / v.mean()) for v in later]
        return method([part.queries[row] for row in rows]), np.array(outcomes)

    (known, later), (vectors, outcomes) = table(fit), table(scored)
    scaler, people = StandardScaler().fit(known), fit.people[fit.followed]
    predicted = [
        ridge_by_person(scaler.transform(known), column, people).predict(scaler.transform(vectors))
        for column in later.T
    ]
    return list(r2_score(outcomes, np.transpose(predicted), multioutput="raw_values"))


def same_person(method: Method, scored: Windows) -> list[float]:
    """How often the nearest other week is the same person's, and the mean average precision.

    Vectors are standardised and compared by cosine. Each person counts once.
    """
    rows = [
        row
        for person in np.unique(scored.people)
        for row in np.flatnonzero(scored.people == person)[:_RETRIEVED_WEEKS]
    ]
    people = scored.people[rows]
    if len(set(people)) in (1, len(people)):
        return [np.nan, np.nan]
    vectors = normalize(StandardScaler().fit_transform(method([scored.queries[r] for r in rows])))
    similarity = vectors @ vectors.T
    np.fill_diagonal(similarity, -np.inf)
    hits = people[np.argsort(-similarity, axis=1)[:, :-1]] == people[:, None]
    others = hits.sum(axis=1)
    precision = (hits * hits.cumsum(axis=1) / np.arange(1, len(rows))).sum(axis=1)
    weights = (others > 0) / (others + 1)
    scores = hits[:, 0], precision / np.maximum(others, 1)
    return [float(np.average(score, weights=weights)) for score in scores]


def transfer_error(method: Method, fit: Windows, scored: Windows, episodes: int = 50) -> float:
    """The training loss, with each reader fitted on `fit` people and judged on `scored` people."""
    if len(fit.queries) < 2:
        return np.nan
    vectors, unseen = (torch.from_numpy(method(part.queries)) for part in (fit, scored))
    # Both parts set the units: a few fitted days alone may not vary at all in a target.
    evidence = torch.from_numpy(z_scores(raw_evidence(fit.queries + scored.queries)))
    targets, truth = evidence.tensor_split([len(vectors)])
    _, first, owners = np.unique(fit.people, return_index=True, return_inverse=True)
    people, random = People(owners, cohort_weights(fit.cohorts[first])), np.random.default_rng(0)
    drawn = (people.fitted_group(random) for _ in range(episodes))
    errors = [evidence_error(read_across(vectors[r], targets[r], unseen), truth) for r in drawn]
    return float(torch.stack(errors).mean())


def drift(method: Method, scored: Windows) -> list[float]:
    """How far a vector moves when 30% of readings are lost, and with a reading every 15 minutes.

    Each is the median distance, standardised, over the median between two people of one cohort
    or, with one person, between two of their days.
    """
    random = np.random.default_rng(0)
    vectors = method(scored.queries)
    spread = vectors.std(axis=0)
    scale = np.where(spread > _ROUNDING * (1 + np.abs(vectors).max(axis=0)), spread, np.inf)
    first, second = random.integers(len(vectors), size=(2, 20_000))
    alone = len(set(scored.people)) == 1
    apart = first != second if alone else scored.people[first] != scored.people[second]
    apart &= scored.cohorts[first] == scored.cohorts[second]
    if not apart.any():
        return [np.nan, np.nan]
    between = np.median(np.linalg.norm((vectors[first] - vectors[second])[apart] / scale, axis=1))

    lossy, slow = {}, {}
    for row, (trace, cadence, _) in enumerate(scored.queries):
        kept = random.random(len(trace.times)) >= 0.3
        kept[-1] = True
        lossy[row] = EmbeddingQuery(Trace._make(part[kept] for part in trace), cadence)
        if cadence <= features.SLOT_MINUTES:
            steps = np.rint((trace.times[-1] - trace.times) / (cadence * MINUTE_MS))
            kept = steps % (15 // cadence) == 0
            slow[row] = EmbeddingQuery(Trace._make(part[kept] for part in trace), 15)

    def moved(changed: dict[int, EmbeddingQuery]) -> float:
        shift = method(list(changed.values())) - vectors[list(changed)]
        return float(np.median(np.linalg.norm(shift / scale, axis=1)) / between)

    return [moved(changed) if changed else np.nan for changed in (lossy, slow)]
