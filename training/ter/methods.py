"""The ways of describing a history that are compared. Each reads the same queries."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from vitalmend.models.queries import HISTORY_MS, EmbeddingQuery
from vitalmend.models.ter import features
from vitalmend.models.ter.features import DAY_SLOTS, Floats
from vitalmend.models.ter.runner import TerEmbedder
from vitalmend.training.people import Record
from vitalmend.training.ter import evidence
from vitalmend.training.ter.histories import period, usual_cadence

Method = Callable[[Sequence[EmbeddingQuery]], Floats]

_CHUNK = 32


def query_at(record: Record, time_ms: int, length_ms: int = HISTORY_MS) -> EmbeddingQuery | None:
    """The readings of the `length_ms` before `time_ms`, if there are any."""
    times = record.series.times
    end = int(times.searchsorted(time_ms)) - 1
    if end < 0 or times[end] < time_ms - length_ms:
        return None
    reach_ms = int(times[end]) - (time_ms - length_ms) + 1
    trace = period(record.series.trace(), end, min(reach_ms, HISTORY_MS))
    return EmbeddingQuery(trace, usual_cadence(record, end))


def served(embedder: TerEmbedder) -> Method:
    return lambda queries: np.stack([answer.vector for answer in embedder.embed(queries)])


def joined(embedders: Sequence[TerEmbedder]) -> Method:
    """Several models' vectors side by side."""
    return lambda queries: np.hstack([served(embedder)(queries) for embedder in embedders])


def before_outlet(embedder: TerEmbedder) -> Method:
    """What the paper's three stages give."""
    return lambda queries: np.concatenate([embedder.inspect(days)[1] for days in _days(queries)])


def mean_max(embedder: TerEmbedder) -> Method:
    """The model's own day codes, pooled with no context and no memory."""

    def pool(days: features.Days) -> Floats:
        records, states = embedder.inspect(days)
        codes = records[:, :, : states.shape[1]]
        support = records[:, :, -1:] * days.shares[:, :, None]
        whole = support >= support.max(axis=1, keepdims=True) / 2
        mean = (codes * support).sum(axis=1) / support.sum(axis=1)
        return np.concatenate([mean, codes.max(axis=1, where=whole, initial=-np.inf)], axis=1)

    return lambda queries: np.concatenate([pool(days) for days in _days(queries)])


def _days(queries: Sequence[EmbeddingQuery]) -> Iterator[features.Days]:
    for start in range(0, len(queries), _CHUNK):
        traces = [query.trace for query in queries[start : start + _CHUNK]]
        yield features.to_days(features.to_grids(traces))


def raw_evidence(queries: Sequence[EmbeddingQuery]) -> Floats:
    return evidence.history_evidence(weeks_of(queries))


def hand_features(queries: Sequence[EmbeddingQuery]) -> Floats:
    """The 25 summaries that an analyst would reach for."""
    return np.array([_summaries(query) for query in queries], np.float32)


def weeks_of(queries: Sequence[EmbeddingQuery]) -> evidence.Week:
    grids = features.to_grids([query.trace for query in queries])
    return evidence.to_weeks(grids, np.array([query.cadence_minutes for query in queries]))


def _summaries(query: EmbeddingQuery) -> list[float]:
    values = query.trace.values
    mean, spread = values.mean(), values.std()
    ranges = [values < 54, values < 70, (values >= 70) & (values <= 180)]
    ranges += [values > edge for edge in (140, 180, 250)]

    slots = features.to_grids([query.trace]).levels[0]
    seen = slots > 0
    quarter = np.arange(len(slots)) % DAY_SLOTS * 4 // DAY_SLOTS
    parts = [slots[seen & (quarter == index)] for index in range(4)]
    changes = [
        np.abs(slots[lag:] - slots[:-lag])[seen[lag:] & seen[:-lag]] for lag in (3, 12, DAY_SLOTS)
    ]
    return [
        *(mean, spread, spread / mean),
        *np.percentile(values, (0, 5, 10, 25, 50, 75, 90, 95, 100)),
        *(flags.mean() for flags in ranges),
        *(part.mean() if len(part) else mean for part in parts),
        # With under a day there is no day-to-day change, and the spread is its usual size.
        *(change.mean() if len(change) else spread for change in changes),
    ]
