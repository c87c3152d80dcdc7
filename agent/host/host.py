"""The host: it runs an engine on a thread of its own, between a source and a sink.

The source decides when there is input, when time has passed, and when settings change, and calls
the host for each. The host turns the call into a step, and returns once the sink has it.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar, TypeVarTuple

from threadpoolctl import threadpool_limits

from vitalmend.agent.host import steps
from vitalmend.agent.host.backlog import Backlog
from vitalmend.agent.host.clock import clock_ms
from vitalmend.agent.host.records import Batch, Record
from vitalmend.agent.host.stats import Stats
from vitalmend.agent.host.steps import Sorter, Step
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.messages import Rejected
from vitalmend.stream.subjects import SubjectSettings

TICK_EVERY_S = 1.0
_RECORDS_PER_TIMING = 64

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


class Source(Protocol):
    """Where the input comes from, as the page and the probes see it."""

    @property
    def trouble(self) -> str | None:
        """Why it takes no input now, as a clause such as "the disk is full". None if it does."""

    @property
    def partitions(self) -> list[int]:
        """The shares of the input whose subjects it holds. A lone box holds share 0."""

    @property
    def lag(self) -> int:
        """The input records that wait."""


class Sink(Protocol):
    """A store of state and a sink of messages. Only it knows how to keep the two in step."""

    async def write(self, step: Step) -> None:
        """Returns once the step is durable. If it raises, the engine is ahead of the store."""


class Host:
    """Make one call at a time, except of `on_thread`."""

    def __init__(self, engine: Engine, decoder: Decoder, source: Source, sink: Sink) -> None:
        self.engine = engine  # to be touched only inside `on_thread`
        self.source = source
        self.backlog = Backlog(decoder)
        self.clock: Callable[[], int] = clock_ms  # UTC ms; the simulated ward's runs faster
        self.stats = Stats()
        self.sink = sink
        # Off the event loop, so that inference never holds up a heartbeat or a request.
        self._thread = ThreadPoolExecutor(1, "engine")
        threadpool_limits(1, "blas")  # more would spin idle after each small product

    @property
    def ready(self) -> bool:
        return self.source.trouble is None

    @property
    def trouble(self) -> str | None:
        return self.source.trouble

    @property
    def partitions(self) -> list[int]:
        return self.source.partitions

    @property
    def lag(self) -> int:
        return self.source.lag

    async def on_thread(
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Run a function on the engine's thread, between two batches."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    async def process(
        self, arrived: Mapping[str, Sequence[Record]], sort_out: Sorter | None = None
    ) -> Step:
        """Add what has `arrived` from each origin to the backlog, and do its next batch."""
        step = await self.on_thread(self._process, arrived, sort_out)
        await self.write(step)
        return step

    def _process(self, arrived: Mapping[str, Sequence[Record]], sort_out: Sorter | None) -> Step:
        for origin, records in arrived.items():
            self.backlog.add(origin, records)
        return steps.process(self.engine, self.backlog.take(), self.clock(), sort_out)

    async def tick(self, now: int) -> bool:
        """Call it once all input that had arrived by `now` is done. False means call it again."""
        step, finished = await self.on_thread(steps.tick, self.engine, now)
        await self.write(step)
        return finished

    async def configure(self, settings: Mapping[str, SubjectSettings | None]) -> None:
        await self.write(await self.on_thread(steps.configure, self.engine, settings))

    async def reject(self, rejected: list[Rejected]) -> None:
        await self.write(await self.on_thread(steps.reject, self.engine, rejected))

    async def forget(self, subject: str) -> None:
        await self.write(await self.on_thread(steps.forget, self.engine, subject))

    async def write(self, step: Step) -> None:
        if not step:
            return
        await self.sink.write(step)
        stats = self.stats
        stats.published.update({name: len(some) for name, some in step.messages.items()})
        stats.rejections.update(entry.reason for entry in step.output.rejected)
        stats.forwarded += len(step.strays)
        if step.batch is not None:
            stats.readings += len(step.batch.arrivals)
            self._observe_latency(step.batch)

    def _observe_latency(self, batch: Batch) -> None:
        now = clock_ms()
        for records in batch.records.values():
            for start in range(0, len(records), _RECORDS_PER_TIMING):  # timed by its first
                count = min(_RECORDS_PER_TIMING, len(records) - start)
                self.stats.latency.observe((now - (records[start].timestamp or now)) / 1000, count)

    def close(self) -> None:
        self._thread.shutdown()
