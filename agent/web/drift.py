"""How a subject's embedding has moved, recomputed from the history.

An earlier seven-day vector cannot be made again, since its first days are gone. Single days can,
and being all of one length, they differ only where the glucose did.
"""

from collections.abc import Generator

import numpy as np

from vitalmend.agent.web.questions import Drift
from vitalmend.models.durations import DAY_MS, HOUR_MS, MINUTE_MS
from vitalmend.models.queries import Embedder, EmbeddingQuery, Trace
from vitalmend.stream.live import published
from vitalmend.stream.live.state import Stream

_STEP_MS = 2 * HOUR_MS
_LEAST_COVERAGE = 0.5
_DAYS_PER_CALL = 4


def drift_of(stream: Stream, embedder: Embedder) -> Generator[None, None, Drift | None]:
    """None until there is a day of history. Readings may be taken at each yield."""
    if published.latest_level(stream) is None:
        return None
    trace, cadence, newest = stream.history.trace(), stream.cadence, stream.newest
    first_end = int(trace.times[0]) + DAY_MS - cadence * MINUTE_MS
    if newest < first_end:
        return None
    ends = [*range(-(-first_end // _STEP_MS) * _STEP_MS, newest, _STEP_MS), newest]
    days = {end: day for end in ends if len((day := _day_until(trace, end)).times)}
    [whole] = embedder.embed([EmbeddingQuery(trace, cadence)])
    queries = [EmbeddingQuery(day, cadence) for day in days.values()]
    embedded = []
    for start in range(0, len(queries), _DAYS_PER_CALL):
        yield
        embedded += embedder.embed(queries[start : start + _DAYS_PER_CALL])
    vectors = {
        end: day.vector
        for end, day in zip(days, embedded, strict=True)
        if day.coverage >= _LEAST_COVERAGE
    }
    if len(vectors) < 2:
        return None
    directions = np.array([whole.vector, *vectors.values()], np.float64)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    moves = directions[1:] - directions[0]
    axes = np.linalg.svd(moves - moves.mean(axis=0), full_matrices=False).Vh[:2]
    axes *= np.where(axes @ moves[0] > 0, -1, 1)[:, None]  # so that a refresh does not mirror it
    return Drift(
        embedder.model_name,
        len(whole.vector),
        whole.days,
        list(vectors),
        (1 - directions[1:] @ directions[0]).clip(0).round(4).tolist(),
        (moves @ axes.T).round(4).tolist(),
    )


def _day_until(trace: Trace, end: int) -> Trace:
    first, stop = trace.times.searchsorted([end - DAY_MS, end], side="right")
    return Trace(*(column[first:stop] for column in trace))  # type: ignore[arg-type]
