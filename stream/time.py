"""Between the engine's UTC milliseconds and the messages' times."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NEVER = -(2**62)
FOREVER = 2**62


@lru_cache(maxsize=1024)  # one reading's messages share several times
def moment(time_ms: int, microseconds: int = 0) -> datetime:
    if not microseconds and not time_ms % 1000 and time_ms >= 0:  # the usual case, twice as fast
        return datetime.fromtimestamp(time_ms // 1000, UTC)
    return EPOCH + timedelta(0, time_ms // 1000, time_ms % 1000 * 1000 + microseconds)


def milliseconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta(milliseconds=1)
