"""`GET /events`: the store's messages as server-sent events, which resume from `Last-Event-ID`."""

import asyncio
import re
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec
from aiohttp import web

from vitalmend.agent.host.steps import Step
from vitalmend.agent.serve.box import Box
from vitalmend.agent.store.reader import Reader
from vitalmend.stream.messages import TOPIC_TYPES

_KEEP_ALIVE_S = 15


class Events:
    def __init__(self, box: Box, reader: Reader) -> None:
        self._box, self._reader = box, reader
        self._thread = ThreadPoolExecutor(1, "events")
        self._streams: set[asyncio.Task[None]] = set()

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/events", self._get, allow_head=False)]

    async def end_streams(self, _: web.Application) -> None:
        """A server that is stopping would otherwise wait for them."""
        for stream in self._streams:
            stream.cancel()

    def close(self) -> None:
        self._thread.shutdown()
        self._reader.close()

    async def _get(self, request: web.Request) -> web.StreamResponse:
        topics = {
            name.strip().removeprefix("vitals.")
            for names in request.query.getall("topic", ["alerts"])
            for name in names.split(",")
        }
        if not topics <= TOPIC_TYPES.keys():
            raise web.HTTPBadRequest(text=f"choose topics from {', '.join(TOPIC_TYPES)}\n")
        last = request.headers.get("Last-Event-ID") or request.query.get("after", "0")
        if not re.fullmatch("[0-9]{1,18}|now", last):
            raise web.HTTPBadRequest(text="resume from the id of an event, or from `now`\n")
        newest = self._box.writer.next_message - 1
        after = newest if last == "now" else int(last)
        response = web.StreamResponse(
            headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        )
        with suppress(ConnectionError):
            await response.prepare(request)
            await response.write(b"retry: 1000\n\n")
            expired, _ = await asyncio.wrap_future(self._thread.submit(self._reader.span))
            if 0 < after < expired or after > newest:  # or the id is of another store
                await response.write(b'event: gap\ndata: {"detail":"messages were missed"}\n\n')
                after = 0
            elif last == "now":  # so that a client that loses the line resumes from here
                await response.write(b"id: %d\n\n" % after)
            await self._follow(response, topics, request.query.get("subject"), after)
        return response

    async def _follow(
        self, response: web.StreamResponse, topics: Collection[str], subject: str | None, after: int
    ) -> None:
        news, unstored = asyncio.Event(), list[bytes]()

        def listen(step: Step) -> None:
            # Forgetting someone ends their alerts, and those messages may not be kept.
            if step.forgotten and "alerts" in topics and subject in (None, step.forgotten):
                unstored.extend(map(msgspec.json.encode, step.output.alerts))
            if unstored or after < self._box.writer.next_message - 1:
                news.set()

        stream = asyncio.current_task()
        assert stream is not None
        self._streams.add(stream)
        self._box.sink.listeners.add(listen)
        try:
            while True:
                news.clear()
                while after < (newest := self._box.writer.next_message - 1):
                    reading = self._thread.submit(self._reader.read, topics, subject, after, newest)
                    page, after = await asyncio.wrap_future(reading)
                    if page:
                        events = (b"id: %d\ndata: %s\n\n" % (one.id, one.json) for one in page)
                        await response.write(b"".join(events))
                while unstored:
                    await response.write(b"data: %s\n\n" % unstored.pop(0))
                try:
                    await asyncio.wait_for(news.wait(), _KEEP_ALIVE_S)
                except TimeoutError:
                    await response.write(b":\n\n")
        finally:
            self._streams.discard(stream)
            self._box.sink.listeners.discard(listen)
