"""A `serve` process, a webhook for it to page, and readings to send it."""

import asyncio
import json
import math
import os
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import aiohttp
import psutil
from aiohttp import web

PATIENCE_S = 300
VITALMEND = (sys.executable, "-m", "vitalmend")


def glucose(subject: str, at_s: float, value: float, **fields: Any) -> dict[str, Any]:
    time = datetime.fromtimestamp(int(at_s), UTC).isoformat()
    return {"subject": subject, "signal": "glucose", "time": time, "value": value, **fields}


def history(
    subject: str, end_s: float, count: int, every_s: int = 300, **fields: Any
) -> list[dict[str, Any]]:
    """Readings that swing within the range, with three missing from every 144."""
    phase = sum(subject.encode())
    return [
        glucose(subject, at, round(125 + 40 * math.sin(at / 5000 + phase)), **fields)
        for back in range(count - 1, -1, -1)
        if not 10 <= back % 144 < 13 and (at := end_s - every_s * back)
    ]


async def until(condition: Callable[[], object], patience_s: float = PATIENCE_S) -> None:
    async with asyncio.timeout(patience_s):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


class Webhook:
    def __init__(self) -> None:
        self.url = ""  # as Apprise writes it
        self.is_down = False
        self.pages: list[tuple[float, str]] = []  # when, by `time.perf_counter`, and the text

    def first_with(self, word: str) -> float | None:
        return next((at for at, text in self.pages if word in text), None)

    async def take(self, request: web.Request) -> web.Response:
        if self.is_down:
            raise web.HTTPServiceUnavailable
        page = await request.json()
        self.pages.append((time.perf_counter(), f"{page['title']} {page['message']}"))
        return web.Response()


@asynccontextmanager
async def webhook() -> AsyncIterator[Webhook]:
    hook, application = Webhook(), web.Application()
    application.router.add_post("/", hook.take)
    runner = web.AppRunner(application, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    hook.url = f"json://127.0.0.1:{runner.addresses[0][1]}/"
    try:
        yield hook
    finally:
        await runner.cleanup()


class Server:
    """An async context manager. It can be killed and started again."""

    def __init__(self, store: Path, hook: Webhook | None = None, flags: Iterable[str] = ()) -> None:
        self.store, self.url = store, ""
        self._arguments = ("serve", "--store", str(store), "--web-port", "0", *flags)
        self._environment = os.environ | {"VITALMEND_NOTIFY": hook.url if hook else ""}

    async def __aenter__(self) -> "Server":
        self.client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout()
        )
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.client.close()
        await self.kill()

    async def launch(self) -> None:
        self._child = await self._spawn()
        self.process = psutil.Process(self._child.pid)

    async def _spawn(self) -> Any:
        return await asyncio.create_subprocess_exec(
            *VITALMEND, *self._arguments, env=self._environment, stderr=asyncio.subprocess.PIPE
        )

    async def start(self) -> None:
        """Returns once it is ready."""
        started = time.perf_counter()
        await self.launch()
        assert self._child.stderr
        lines = []
        async for line in self._child.stderr:
            lines.append(line.decode())
            entry = json.loads(line) if line.startswith(b"{") else {}
            if entry.get("message") == "listening":
                self.url = entry["url"]
            if entry.get("message") == "ready":
                self.start_s = time.perf_counter() - started
                self._log = asyncio.create_task(self._child.stderr.read())
                return
        raise RuntimeError("serve did not start:\n" + "".join(lines))

    async def kill(self) -> None:
        if self._child.returncode is None:
            self._child.kill()
        await self._child.wait()

    async def stop(self) -> int:
        self._child.terminate()
        return await self._child.wait()

    async def post(self, message: object) -> int:
        body = message if isinstance(message, bytes) else json.dumps(message)
        async with self.client.post(self.url + "readings", data=body) as response:
            await response.read()
            return response.status

    async def store_readings(self, message: object) -> None:
        if (status := await self.post(message)) != 200:
            raise RuntimeError(f"serve answered {status}")

    @property
    def cpu_s(self) -> float:
        return float(sum(self.process.cpu_times()[:2]))

    @property
    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    @property
    def written_mb(self) -> float:
        return float(self.process.io_counters().write_bytes / 1e6)


def show(figures: dict[str, float]) -> None:
    for name, figure in figures.items():
        print(f"{name:44}{round(figure, 3):>12,}")
