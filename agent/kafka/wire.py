"""The little of Kafka's wire format that the embedded broker's relay has to read."""

import asyncio
import struct
from collections.abc import Iterator
from dataclasses import dataclass

PRODUCE, FETCH, SYNC_GROUP = 0, 1, 14
# Later versions use another encoding, so the broker does not offer them.
PARSED_VERSIONS = {FETCH: (4, 11), SYNC_GROUP: (0, 3)}

_LARGEST_FRAME = 100 << 20  # Kafka's own limit


def int32(frame: bytes, at: int) -> int:
    return int(struct.unpack_from(">i", frame, at)[0])


def after_string(frame: bytes, at: int) -> int:
    return at + 2 + max(0, int(struct.unpack_from(">h", frame, at)[0]))


def body_start(request: bytes) -> int:
    return after_string(request, 8)  # the API, its version, a correlation id, the client's name


async def read_frame(reader: asyncio.StreamReader) -> bytes:
    size = int32(await reader.readexactly(4), 0)
    if not 0 <= size <= _LARGEST_FRAME:
        raise ConnectionError("not the Kafka protocol")
    return await reader.readexactly(size)


async def write_frame(writer: asyncio.StreamWriter, frame: bytes) -> None:
    writer.write(len(frame).to_bytes(4) + frame)
    await writer.drain()


def wanted_partitions(fetch: bytes, version: int) -> Iterator[tuple[int, int]]:
    """For each partition of a Fetch request: where its offset stands, and its limit in bytes."""
    at = body_start(fetch) + (25 if version >= 7 else 17)
    topics, at = int32(fetch, at), at + 4
    for _ in range(topics):
        at = after_string(fetch, at)
        partitions, at = int32(fetch, at), at + 4
        for _ in range(partitions):
            offset_at = at + (8 if version >= 9 else 4)
            at = offset_at + (20 if version >= 5 else 12)
            yield offset_at, int32(fetch, at - 4)


@dataclass
class FetchedPartition:
    before: bytes  # all of the response between the previous partition's records and these
    failed: bool
    end_offset: int
    records: bytes

    @property
    def next_offset(self) -> int:
        at = following = 0
        while at < len(self.records):
            base, size, last_delta = struct.unpack_from(">qi11xi", self.records, at)
            following, at = base + last_delta + 1, at + 12 + size
        return following


def fetched_partitions(response: bytes, version: int) -> Iterator[FetchedPartition]:
    """The partitions of a Fetch response, in the request's order."""
    done, at = 0, 14 if version >= 7 else 8
    topics, at = int32(response, at), at + 4
    for _ in range(topics):
        at = after_string(response, at)
        partitions, at = int32(response, at), at + 4
        for _ in range(partitions):
            error, end_offset = struct.unpack_from(">hq", response, at + 4)
            at += 30 if version >= 5 else 22
            at += 4 + 16 * max(0, int32(response, at))  # aborted transactions
            at += 4 if version >= 11 else 0
            end = at + 4 + max(0, int32(response, at))
            yield FetchedPartition(
                response[done:at], error != 0, end_offset, response[at + 4 : end]
            )
            done = at = end
