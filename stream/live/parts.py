"""The parts in which a stream is stored, split by time so that a reading rewrites little.

    SIGNAL         the head: positions, open episodes and the newest points
    SIGNAL/N       three hours of the day under way: points, and the episodes that ended in them
    SIGNAL/dayN    the same of any other UTC day, joined so that a restore has few parts to read
    SIGNAL/notes   what changes seldom

Each part is a format byte, then a MessagePack array. Points, readings aside and episodes are packed
as in `history/points.py`, `history/samples.py` and `episode_log.py`, little-endian.
"""

from collections.abc import Container
from functools import lru_cache

import msgspec

from vitalmend.models.durations import DAY_MS
from vitalmend.stream.clinical.episodes import Run
from vitalmend.stream.history.log import CHUNK_MS
from vitalmend.stream.history.sources import Source
from vitalmend.stream.live.episode_log import Short
from vitalmend.stream.live.rhythm import Rhythm
from vitalmend.stream.live.state import Notice, Outlook
from vitalmend.stream.messages import Alert
from vitalmend.stream.time import NEVER

FORMAT = 2
CHUNKS_A_DAY = DAY_MS // CHUNK_MS
_DAY = "day"

Stretch = tuple[int, bytes, bytes, bytes, bytes]  # base, points, intervals, microseconds, aside


class Head(msgspec.Struct, array_like=True, gc=False):
    applied: int
    revisions_since: int
    heard_at: int | None
    timed_by_arrival: bool
    in_other_unit: bool
    trimmed: bool
    provisional: int | None
    sealed: int
    tail: Stretch
    open: list[Short]
    rhythm: Rhythm | None
    forecast_at: int | None
    outlook: Outlook | None


class Chunk(msgspec.Struct, array_like=True, gc=False):
    points: Stretch
    closed: bytes


class Notes(msgspec.Struct, array_like=True, gc=False):
    notices: dict[str, Notice] | None = None
    outbox: list[Alert] | None = None
    checkpoint: int = NEVER
    checkpoint_runs: list[Run] = []
    thresholds: dict[str, float] | None = None  # that the points were judged by, if not the usual
    sources: dict[int, Source] | None = None
    leaders: list[tuple[int, int]] = []


def chunks_of_day(day: int) -> range:
    return range(day * CHUNKS_A_DAY, (day + 1) * CHUNKS_A_DAY)


def stored_with(chunk: int, split_days: Container[int]) -> range:
    """The chunks that share a part with this one."""
    day = chunk // CHUNKS_A_DAY
    return range(chunk, chunk + 1) if day in split_days else chunks_of_day(day)


def name_of(chunks: range) -> str:
    return str(chunks.start) if len(chunks) == 1 else f"{_DAY}{chunks.start // CHUNKS_A_DAY}"


@lru_cache(maxsize=256)  # a restore meets the same few names in every stream
def chunks_named(name: str) -> range:
    number = int(name.removeprefix(_DAY))
    return chunks_of_day(number) if name.startswith(_DAY) else range(number, number + 1)
