"""Embeds whole recordings, at the readings where the live agent would."""

from collections.abc import Iterator

import numpy as np

from vitalmend.models.durations import HOUR_MS
from vitalmend.models.queries import DayCache, Embedder, EmbeddingQuery, Trace
from vitalmend.stream.hours import embedding_message, hour_phase, spans_a_day
from vitalmend.stream.messages import Embedding
from vitalmend.stream.offline.series import Series
from vitalmend.stream.readings import position_of

_HOURS_PER_CALL = 1024


def embeddings(series: Series, embedder: Embedder, last: bool = False) -> Iterator[list[Embedding]]:
    """At the first reading of each hour after the first day, or only at the last reading."""
    places = [len(series.times) - 1] if last else _hourly(series)
    trace, cache = series.trace(), DayCache()
    for first in range(0, len(places), _HOURS_PER_CALL):
        some = places[first : first + _HOURS_PER_CALL]
        queries = [
            EmbeddingQuery(Trace._make(column[: at + 1] for column in trace), cadence, cache)
            for at, cadence in zip(some, series.cadences[some].tolist(), strict=True)
        ]
        facts = zip(
            some, series.times[some].tolist(), series.utc_offsets[some].tolist(), strict=True
        )
        yield [
            embedding_message(
                series.subject, time, offset, position_of(at), one, embedder.model_name
            )
            for (at, time, offset), one in zip(facts, embedder.embed(queries), strict=True)
        ]


def _hourly(series: Series) -> list[int]:
    hours = (series.times - hour_phase(series.subject)) // HOUR_MS
    places = (np.flatnonzero(np.diff(hours)) + 1).tolist()
    first, times, cadences = int(series.times[0]), series.times, series.cadences
    return [at for at in places if spans_a_day(first, int(times[at]), int(cadences[at]))]
