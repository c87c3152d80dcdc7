"""Local servers that answer as Nightscout and Dexcom Share do, and a sink in memory."""

import asyncio
import json
import os
import sys
import time
import uuid
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer

TOKEN, PASSWORD = "reader-0123456789abcdef", "correct horse, ben=staple"
MINUTE, DAY = 60_000, 86_400_000
NOW = int(time.time()) * 1000


class MemorySink:
    def __init__(self):
        self.payloads, self.positions, self.written = [], {}, []
        self.failures = 0
        self.gate = asyncio.Event()
        self.gate.set()

    @property
    def sent(self):
        return [json.loads(payload.value) for payload in self.payloads]

    @property
    def values(self):
        return [message.get("value", "unusable") for message in self.sent]

    async def position(self, feed, subject):
        return dict(self.positions.get((feed, subject), {}))

    async def send(self, payloads, position=None):
        await self.gate.wait()
        if self.failures:
            self.failures -= 1
            raise OSError("the disk is full")
        self.payloads += payloads
        if position:
            self.written.append(position.rows)
            rows = await self.position(position.feed, position.subject) | position.rows
            self.positions[position.feed, position.subject] = {k: v for k, v in rows.items() if v}


class LocalNightscout:
    def __init__(self, token=TOKEN):
        self.token = token
        self.entries = []
        self.failures = []  # answers to give before the next real one
        self.requests = 0
        self.routes = [web.get("/api/v1/entries.json", self.answer)]

    def upload(self, minutes_ago, sgv=100, **fields):
        self.entries.append(
            {"type": "sgv", "sgv": sgv, "date": NOW - minutes_ago * MINUTE} | fields
        )
        return self.entries[-1]

    async def answer(self, request):
        self.requests += 1
        if self.failures:
            return self.failures.pop(0)
        if request.query.get("token") != self.token:
            return web.json_response({"status": 401}, status=401)
        since = int(request.query.get("find[date][$gte]", NOW - 4 * DAY))
        until = int(request.query.get("find[date][$lte]", 2**62))
        found = [entry for entry in self.entries if since <= entry["date"] <= until]
        found.sort(key=lambda entry: -entry["date"])
        return web.json_response(found[: int(request.query.get("count", 10))])


class LocalShare:
    def __init__(self):
        self.records, self.failures = [], []
        self.session, self.logins, self.reads = None, 0, 0
        self.routes = [
            web.post("/General/AuthenticatePublisherAccount", self.log_in),
            web.post("/General/LoginPublisherAccountById", self.log_in),
            web.post("/Publisher/ReadPublisherLatestGlucoseValues", self.read),
        ]

    def upload(self, minutes_ago, value=100, trend="Flat"):
        date = NOW - minutes_ago * MINUTE
        times = {"WT": f"Date({date})", "ST": f"Date({date})", "DT": f"Date({date}-0330)"}
        self.records.insert(0, times | {"Value": value, "Trend": trend})

    async def log_in(self, request):
        self.logins += 1
        if (await request.json())["password"] != PASSWORD:
            return web.json_response({"Code": "AccountPasswordInvalid"}, status=500)
        self.session = str(uuid.uuid4())
        return web.json_response(self.session)

    async def read(self, request):
        self.reads += 1
        if self.failures:
            return self.failures.pop(0)
        if request.query["sessionId"] != self.session:
            return web.json_response({"Code": "SessionNotValid"}, status=500)
        return web.json_response(self.records[: int(request.query["maxCount"])])


@asynccontextmanager
async def serving(service):
    app = web.Application()
    app.add_routes(service.routes)
    async with TestServer(app, host="127.0.0.1") as server:
        service.url = str(server.make_url("/"))
        yield service


@asynccontextmanager
async def command(*arguments, **variables):
    """Runs vitalmend. Afterwards the process's `logs` hold its standard error."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "vitalmend", *map(str, arguments)),
        env=os.environ | {f"VITALMEND_{name.upper()}": text for name, text in variables.items()},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.terminate()
        process.output, process.logs = (text.decode() for text in await process.communicate())


async def logged(process, message):
    """The next log entry with this message."""
    earlier = []
    async with asyncio.timeout(120):
        async for line in process.stderr:
            entry = json.loads(line) if line.startswith(b"{") else {}
            if entry.get("message") == message:
                return entry
            earlier.append(line.decode())
    raise AssertionError("the command ended:\n" + "".join(earlier))


async def until(condition, limit_s=120):
    async with asyncio.timeout(limit_s):
        while not (result := condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return result
