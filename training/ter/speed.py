"""What an hourly update costs, features included."""

import time
from collections.abc import Sequence
from itertools import cycle, islice

from vitalmend.models.durations import HOUR_MS
from vitalmend.models.queries import HISTORY_MS, DayCache
from vitalmend.models.ter.runner import TerEmbedder
from vitalmend.training.people import Record
from vitalmend.training.ter.histories import usual_cadence
from vitalmend.training.ter.methods import query_at

STREAMS = 256
_HOURS = 24  # so that each stream passes midnight once


def streams_by_cadence(records: Sequence[Record]) -> dict[int, list[Record]]:
    """The records that have a well-covered first eight days."""
    found: dict[int, list[Record]] = {}
    span_ms = HISTORY_MS + _HOURS * HOUR_MS
    for record in records:
        times = record.series.times
        count = int(times.searchsorted(times[0] + span_ms))
        cadence = usual_cadence(record, count - 1)
        if count * cadence / 60 * HOUR_MS >= 0.95 * span_ms:
            found.setdefault(cadence, []).append(record)
    return dict(sorted(found.items()))


def microseconds(
    embedder: TerEmbedder, records: Sequence[Record], batch: int, cached: bool
) -> float:
    """CPU time per update, over a day of hourly updates of `STREAMS` streams."""
    # Each copy of a record is shifted a little, or the copies would share their days' codes.
    streams = [
        (record, DayCache() if cached else None) for record in islice(cycle(records), STREAMS)
    ]
    seconds = []
    for hour in range(_HOURS + 1):
        queries = []
        for copy, (record, cache) in enumerate(streams):
            query = query_at(record, int(record.series.times[0]) + HISTORY_MS + hour * HOUR_MS)
            assert query is not None
            trace = query.trace._replace(values=query.trace.values + copy / STREAMS)
            queries.append(query._replace(trace=trace, cache=cache))
        start = time.process_time()
        for first in range(0, STREAMS, batch):
            embedder.embed(queries[first : first + batch])
        seconds.append(time.process_time() - start)
    return 1e6 * sum(seconds[1:]) / (_HOURS * STREAMS)
