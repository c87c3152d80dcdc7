"""When a subject's hours begin, and the embedding of each. Live feeds and files share these."""

import zlib

import numpy as np

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import Embedded
from vitalmend.stream.messages import SCHEMA_VERSION, Embedding
from vitalmend.stream.time import moment


def hour_phase(subject: str) -> int:
    """Each subject's hours begin at a minute of their own, which spreads the work."""
    return zlib.crc32(subject.encode()) % 60 * MINUTE_MS


def spans_a_day(first: int, newest: int, cadence_minutes: int) -> bool:
    return newest - first + cadence_minutes * MINUTE_MS >= DAY_MS


def embedding_message(
    subject: str, time: int, utc_offset: int, revision: int, embedded: Embedded, model: str
) -> Embedding:
    return Embedding(
        schema_version=SCHEMA_VERSION,
        subject=subject,
        time=moment(time),
        utc_offset_minutes=utc_offset,
        days=embedded.days,
        coverage=round(embedded.coverage, 3),
        vector=embedded.vector.astype(np.float64).round(5).tolist(),
        model=model,
        revision=revision,
    )
