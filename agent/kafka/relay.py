"""A loopback relay that gives librdkafka's mock broker a fixed port, and mends two of its habits.

The mock sleeps through an empty fetch's whole wait even if records come, and it refuses a group
member whose SyncGroup arrives after the leader's.
"""

import asyncio
import socket
import struct
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

PRODUCE, FETCH, SYNC_GROUP = 0, 1, 14
# The versions that the relay can parse: later ones use another encoding.
PARSED_VERSIONS = {FETCH: (4, 11), SYNC_GROUP: (0, 3)}

_LARGEST_FRAME = 100 << 20  # Kafka's own limit
_FOLLOWERS_WAIT_S = 1.0

Exchange = Callable[[bytes], Awaitable[bytes]]


class Relay:
    def __init__(self, mock_port: int) -> None:
        self._mock_port = mock_port
        self._produced = asyncio.Event()
        self._followers: Counter[bytes] = Counter()

    async def serve(self, listener: socket.socket, stop: asyncio.Event) -> None:
        server = await asyncio.start_server(self._connect, sock=listener)
        await stop.wait()
        server.close()

    async def _connect(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        to_mock = None

        async def exchange(request: bytes) -> bytes:
            assert to_mock is not None
            await _write_frame(to_mock, request)
            return await _read_frame(mock)

        with suppress(OSError, EOFError, struct.error, asyncio.CancelledError):
            mock, to_mock = await asyncio.open_connection("127.0.0.1", self._mock_port)
            while True:  # one request at a time, as a real broker takes them
                response = await self.answer(await _read_frame(client), exchange)
                await _write_frame(to_client, response)
        to_client.close()
        if to_mock is not None:
            to_mock.close()

    async def answer(self, request: bytes, exchange: Exchange) -> bytes:
        api, version = struct.unpack_from(">hh", request)
        if api == FETCH:
            return await self._long_poll(request, version, exchange)
        if api == SYNC_GROUP:
            await self._let_followers_go_first(request, version)
        response = await exchange(request)
        if api == PRODUCE:
            self._produced.set()
            self._produced = asyncio.Event()
        return response

    async def _long_poll(self, request: bytes, version: int, exchange: Exchange) -> bytes:
        wait_at = _after_string(request, 8) + 4
        deadline = asyncio.get_running_loop().time() + _int32(request, wait_at) / 1000
        at_once = request[:wait_at] + bytes(4) + request[wait_at + 4 :]
        while True:
            produced = self._produced
            response = await exchange(at_once)
            if _has_news(response, version):
                return response
            try:
                async with asyncio.timeout_at(deadline):
                    await produced.wait()
            except TimeoutError:
                return response

    async def _let_followers_go_first(self, request: bytes, version: int) -> None:
        group_at = _after_string(request, 8)
        member_at = _after_string(request, group_at) + 4
        group_and_generation = request[group_at:member_at]
        at = _after_string(request, member_at)
        members = _int32(request, _after_string(request, at) if version >= 3 else at)
        if members == 0:  # only the leader sends assignments
            self._followers[group_and_generation] += 1
            return
        for _ in range(int(_FOLLOWERS_WAIT_S / 0.02) if members > 1 else 0):
            all_came = self._followers[group_and_generation] >= members - 1
            await asyncio.sleep(0.02)
            if all_came:
                break
        del self._followers[group_and_generation]


def _has_news(fetched: bytes, version: int) -> bool:
    """Whether a Fetch response holds a record or an error."""
    partition_size = 30 + 8 * (version >= 5) + 4 * (version >= 11)
    at = 14 if version >= 7 else 8
    topics, at = _int32(fetched, at), at + 4
    for _ in range(topics):
        at = _after_string(fetched, at)
        partitions, at = _int32(fetched, at), at + 4
        for _ in range(partitions):
            if fetched[at + 4 : at + 6] != b"\0\0":
                return True
            at += partition_size
            if _int32(fetched, at - 4) > 0:
                return True
    return at < len(fetched)


def _int32(frame: bytes, at: int) -> int:
    return int(struct.unpack_from(">i", frame, at)[0])


def _after_string(frame: bytes, at: int) -> int:
    return at + 2 + max(0, int(struct.unpack_from(">h", frame, at)[0]))


async def _read_frame(reader: asyncio.StreamReader) -> bytes:
    size = _int32(await reader.readexactly(4), 0)
    if not 0 <= size <= _LARGEST_FRAME:
        raise ConnectionError("not the Kafka protocol")
    return await reader.readexactly(size)


async def _write_frame(writer: asyncio.StreamWriter, frame: bytes) -> None:
    writer.write(len(frame).to_bytes(4) + frame)
    await writer.drain()
