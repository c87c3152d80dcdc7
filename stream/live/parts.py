"""The parts in which a stream is stored, split by time so that a reading rewrites little.

    SIGNAL         the head: positions, open episodes and the newest points
    SIGNAL/CHUNK   three hours of points, and the episodes that ended in them
    SIGNAL/notes   what changes seldom

Each part is a format byte, then a MessagePack array. Points, readings aside and episodes are packed
as in `history/points.py`, `history/samples.py` and `episode_log.py`, little-endian.
"""

import msgspec

from vitalmend.stream.clinical.episodes import Run
from vitalmend.stream.history.sources import Source
from vitalmend.stream.live.episode_log import Short
from vitalmend.stream.live.rhythm import Rhythm
from vitalmend.stream.live.state import Notice, Outlook
from vitalmend.stream.messages import Alert
from vitalmend.stream.time import NEVER

FORMAT = 2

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
