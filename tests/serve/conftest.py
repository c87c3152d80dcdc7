import asyncio
import json
import time
from contextlib import asynccontextmanager, closing

import aiohttp
import pytest
from click.testing import CliRunner

from benchmarks.box import rig
from vitalmend.agent.cli import main
from vitalmend.agent.serve.app import opened, run
from vitalmend.agent.serve.settings import ServeSettings
from vitalmend.agent.store.reader import Reader


class Home:
    """A store, and `serve` on it in the test's own event loop."""

    def __init__(self, store, client):
        self.store, self.client, self.now = store, client, int(time.time())

    @asynccontextmanager
    async def serving(self, **settings):
        settings = ServeSettings(web_port=0, **settings)
        async with opened(settings, self.store) as (self.box, self.url):
            running = asyncio.create_task(run(self.box, settings))
            try:
                await rig.until(lambda: self.box.host.ready or running.done())
                if not running.done():
                    yield self.box
            finally:
                self.box.stop()
                await running

    async def call(self, method, path, body=None, headers=None):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        async with self.client.request(
            method, self.url + path, data=data, headers=headers
        ) as reply:
            text = await reply.text()
        return reply.status, json.loads(text) if reply.content_type.endswith("json") else text

    async def post(self, body):
        status, answer = await self.call("POST", "readings", body)
        assert status == 200, answer
        return answer

    def stored(self, topic, subject=None):
        with closing(Reader(self.store)) as reader:
            pages = reader.pages([topic], subject, 0, reader.span()[1])
            return [json.loads(message.json) for page in pages for message in page]

    def values(self, subject):
        return [p["value"] for p in self.stored("traces", subject) if p["status"] == "measured"]

    async def command(self, name, *arguments):
        arguments = [name, "--store", str(self.store), *map(str, arguments)]
        return await asyncio.to_thread(CliRunner().invoke, main, arguments, catch_exceptions=False)


@pytest.fixture
async def home(tmp_path, monkeypatch):
    for command in ("tail", "forget", "export"):  # it would take the place of pytest's handlers
        monkeypatch.setattr(f"vitalmend.agent.commands.{command}.start_logging", lambda: None)
    async with aiohttp.ClientSession() as client:
        yield Home(tmp_path / "store", client)


@pytest.fixture
async def hook():
    async with rig.webhook() as hook:
        yield hook
