"""Real worker processes, which spring a fault on themselves at a chosen request to Kafka.

So a kill really falls between two steps of a batch, and a frozen worker's write really lands after
its successor's.
"""

import asyncio
import multiprocessing
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaClient
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.commit import OffsetCommitRequest
from aiokafka.protocol.produce import ProduceRequest

from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.logs import start_logging
from vitalmend.agent.worker.app import create_app, running, until_stopped

# What a write holds at each step. Only a key of the state has a bar before the subject.
_MARKS = {"messages": b'"status":"measured"', "page": b'"live":true', "state": b"|sim-"}
TRAPS = (
    "kill before messages",
    "kill before page",
    "kill before state",
    "kill before commit",
    "freeze before messages",
    "freeze before state",
    "cut after messages",
    "cut after page",
    "cut after state",
    "cut after commit",
)

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__, "benchmarks.faults.preloaded"])


@dataclass(frozen=True)
class FastClock:
    """The same in every process."""

    started_s: float
    speed: float

    def __call__(self) -> int:
        return int((self.started_s + (time.time() - self.started_s) * self.speed) * 1000)


class Workers:
    def __init__(self, settings: KafkaSettings, clock: FastClock, log: Path) -> None:
        self.running: list[Any] = []
        self._settings, self._clock, self._log = settings, clock, log
        self._trap = _processes.Value("i", -1)  # its place in TRAPS
        self._caught = _processes.Value("i", 0, lock=False)  # a process id
        self._started: dict[int, Any] = {}

    def start(self) -> None:
        started = _processes.Value("b", False, lock=False)
        arguments = self._settings, self._clock, self._log, self._trap, self._caught, started
        process = _processes.Process(target=_run, args=arguments, daemon=True)
        process.start()
        self.running.append(process)
        self._started[process.pid] = started

    def all_started(self) -> bool:
        return all(self._started[process.pid].value for process in self.running)

    def set_trap(self, trap: str) -> None:
        self._caught.value = 0
        self._trap.value = TRAPS.index(trap)

    def caught(self) -> Any:
        return next((p for p in self.running if p.pid == self._caught.value), None)

    def check(self) -> None:
        if any(process.exitcode not in (None, -signal.SIGKILL) for process in self.running):
            raise RuntimeError("a worker ended by itself")

    def kill_all(self) -> None:
        for process in self.running:
            process.kill()
            process.join()


def _run(
    settings: KafkaSettings, clock: FastClock, log: Path, trap: Any, caught: Any, started: Any
) -> None:
    from benchmarks.faults.preloaded import PreloadedSettings

    with log.open("ab") as file:
        os.dup2(file.fileno(), 2)
    start_logging("info", "json")
    _lay_traps(trap, caught)

    async def work() -> None:
        app = create_app(settings, PreloadedSettings(web_port=0, page=False))
        app.readings.clock = clock
        async with running(app):
            asyncio.get_running_loop().call_soon(setattr, started, "value", True)
            await until_stopped(app)

    asyncio.run(work())


def _lay_traps(trap: Any, caught: Any) -> None:
    send = AIOKafkaClient.send

    async def trapped_send(client: Any, node: int, request: Any, **options: Any) -> Any:
        with trap.get_lock():
            action, _, step = TRAPS[trap.value].split()
            if trap.value >= 0 and _is_at(step, request):
                trap.value = -1
            else:
                action = ""
        if action == "cut":  # the write is made, and its receipt is lost
            try:
                await send(client, node, request, **options)
            finally:
                caught.value = os.getpid()
            raise KafkaConnectionError("the receipt was lost")
        if action:
            caught.value = os.getpid()
            os.kill(os.getpid(), signal.SIGKILL if action == "kill" else signal.SIGSTOP)
        return await send(client, node, request, **options)

    AIOKafkaClient.send = trapped_send


def _is_at(step: str, request: Any) -> bool:
    if step == "commit":
        return isinstance(request, OffsetCommitRequest)
    return isinstance(request, ProduceRequest) and any(
        _MARKS[step] in bytes(batch) for _, batches in request._topics for _, batch in batches
    )
