"""Has the broker gather a steady trickle of readings, since a batch costs far more than a reading.

A lone reading, the start of a burst and a busy feed never wait.
"""

import time

from aiokafka import AIOKafkaConsumer

from vitalmend.agent.kafka import tuning

_LONGEST_WAIT_MS = 1000
_WORTH_A_BATCH_BYTES = 8192
_WORTH_A_BATCH_RECORDS = 64
_SMALL_BATCHES_AT_ONCE = 20
_SMALL_BATCH_EVERY_S = 2.0


class Linger:
    """A token bucket of batches, which time and the records themselves fill."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer
        self._allowed, self._counted_at = float(_SMALL_BATCHES_AT_ONCE), time.monotonic()

    def count(self, records: int) -> None:
        """After each fetch, even an empty one."""
        now = time.monotonic()
        earned = (now - self._counted_at) / _SMALL_BATCH_EVERY_S + records / _WORTH_A_BATCH_RECORDS
        self._allowed = min(max(self._allowed + earned - bool(records), 0), _SMALL_BATCHES_AT_ONCE)
        self._counted_at = now
        least_bytes = _WORTH_A_BATCH_BYTES if self._allowed < 1 else 1
        tuning.fetch_at_least(self._consumer, least_bytes, _LONGEST_WAIT_MS)
