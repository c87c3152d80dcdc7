"""A loopback relay that gives librdkafka's mock broker a fixed port, and mends its habits.

The mock sleeps through an empty fetch's whole wait even if records come, gives one record batch per
fetch, and refuses a group member whose SyncGroup arrives after the leader's.
"""

import asyncio
import socket
import struct
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from vitalmend.agent.kafka import wire

_MOST_BATCHES = 200
_FOLLOWERS_WAIT_S = 1.0

Exchange = Callable[[bytes], Awaitable[bytes]]


class Relay:
    def __init__(self) -> None:
        self._produced = asyncio.Event()
        self._followers: Counter[bytes] = Counter()

    async def serve(self, listener: socket.socket, mock_port: int, stop: asyncio.Event) -> None:
        self._mock_port = mock_port
        server = await asyncio.start_server(self._connect, sock=listener)
        await stop.wait()
        server.close()

    async def _connect(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        to_mock = None

        async def exchange(request: bytes) -> bytes:
            assert to_mock is not None
            await wire.write_frame(to_mock, request)
            return await wire.read_frame(mock)

        with suppress(OSError, EOFError, struct.error, asyncio.CancelledError):
            mock, to_mock = await asyncio.open_connection("127.0.0.1", self._mock_port)
            while True:  # one request at a time, as a real broker takes them
                response = await self.answer(await wire.read_frame(client), exchange)
                await wire.write_frame(to_client, response)
        to_client.close()
        if to_mock is not None:
            to_mock.close()

    async def answer(self, request: bytes, exchange: Exchange) -> bytes:
        api, version = struct.unpack_from(">hh", request)
        if api == wire.FETCH:
            return await self._long_poll(request, version, exchange)
        if api == wire.SYNC_GROUP:
            await self._let_followers_go_first(request, version)
        response = await exchange(request)
        if api == wire.PRODUCE:
            self._produced.set()
            self._produced = asyncio.Event()
        return response

    async def _long_poll(self, request: bytes, version: int, exchange: Exchange) -> bytes:
        wait_at = wire.body_start(request) + 4
        deadline = asyncio.get_running_loop().time() + wire.int32(request, wait_at) / 1000
        at_once = request[:wait_at] + bytes(4) + request[wait_at + 4 :]
        while True:
            produced = self._produced
            response = await exchange(at_once)
            fetched = list(wire.fetched_partitions(response, version))
            if any(partition.records or partition.failed for partition in fetched):
                return await _fetch_more(at_once, version, fetched, exchange)
            try:
                async with asyncio.timeout_at(deadline):
                    await produced.wait()
            except TimeoutError:
                return response

    async def _let_followers_go_first(self, request: bytes, version: int) -> None:
        group_at = wire.body_start(request)
        member_at = wire.after_string(request, group_at) + 4
        group_and_generation = request[group_at:member_at]
        at = wire.after_string(request, member_at)
        members = wire.int32(request, wire.after_string(request, at) if version >= 3 else at)
        if members == 0:  # only the leader sends assignments
            self._followers[group_and_generation] += 1
            return
        for _ in range(int(_FOLLOWERS_WAIT_S / 0.02) if members > 1 else 0):
            all_came = self._followers[group_and_generation] >= members - 1
            await asyncio.sleep(0.02)
            if all_came:
                break
        del self._followers[group_and_generation]


async def _fetch_more(
    request: bytes, version: int, first: list[wire.FetchedPartition], exchange: Exchange
) -> bytes:
    """The response `first`, with the batches that follow, until a partition has its fill."""
    wanted, again = list(wire.wanted_partitions(request, version)), bytearray(request)
    gathered = [bytearray(partition.records) for partition in first]
    latest = first
    for _ in range(_MOST_BATCHES):
        behind = full = False
        for partition, records, (offset_at, limit) in zip(latest, gathered, wanted, strict=True):
            if partition.records:
                struct.pack_into(">q", again, offset_at, partition.next_offset)
                behind |= partition.next_offset < partition.end_offset
            full |= len(records) >= limit
        if full or not behind:
            break
        latest = list(wire.fetched_partitions(await exchange(bytes(again)), version))
        for partition, records in zip(latest, gathered, strict=True):
            records += partition.records
    return b"".join(
        partition.before + len(records).to_bytes(4) + records
        for partition, records in zip(first, gathered, strict=True)
    )
