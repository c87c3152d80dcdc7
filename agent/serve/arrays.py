"""Packs single readings into arrays. The backlog knows a backfill by the length of its messages."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from vitalmend.agent.feeds.sink import Payload
from vitalmend.stream.inputs.payloads.plain import exact_reading
from vitalmend.stream.readings import MAX_MESSAGE_BYTES, MAX_READINGS_PER_MESSAGE

_FEWEST_TO_PACK = 20


def arrays_of(items: Iterable[bytes]) -> Iterator[bytes]:
    """JSON values, in order, as the fewest arrays that the agent takes as messages."""
    array: list[bytes] = []
    size = 1
    for item in items:
        size += len(item) + 1
        if array and (size > MAX_MESSAGE_BYTES or len(array) == MAX_READINGS_PER_MESSAGE):
            yield b"[%s]" % b",".join(array)
            array, size = [], len(item) + 2
        array.append(item)
    if array:
        yield b"[%s]" % b",".join(array)


def packed(payloads: Sequence[Payload]) -> Sequence[Payload]:
    """Only plain readings are packed, since an array cannot hold every form."""
    if len(payloads) < _FEWEST_TO_PACK:
        return payloads
    messages: list[Payload] = []
    runs = groupby(payloads, lambda one: (one.key, exact_reading(one.value) is not None))
    for (key, is_plain), run in runs:
        values = (payload.value for payload in run)
        messages += (Payload(value, key) for value in (arrays_of(values) if is_plain else values))
    return messages
