"""The host's source on a lone box: one loop that takes input, runs the timers and keeps house."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import msgspec

from vitalmend.agent.feeds.sink import Payload, Position
from vitalmend.agent.host import steps
from vitalmend.agent.host.backlog import LONG_BYTES
from vitalmend.agent.host.host import TICK_EVERY_S, Host
from vitalmend.agent.host.steps import Step
from vitalmend.agent.notify.service import Notifications
from vitalmend.agent.notify.settings import NotifySettings
from vitalmend.agent.serve.arrays import packed
from vitalmend.agent.serve.inbox import Delivery, Inbox
from vitalmend.agent.serve.store_sink import ENGINE, FEED, NOTIFY, SETTINGS, StoreSink
from vitalmend.agent.serve.upkeep import Upkeep
from vitalmend.agent.store.writer import Writer
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.live.snapshot import NewerFormatError
from vitalmend.stream.messages import Output
from vitalmend.stream.readings import InputError
from vitalmend.stream.subjects import SubjectSettings

log = logging.getLogger(__name__)

_STALLED_S = 60


class BusyError(OSError):
    pass


class _BoxHost(Host):
    """With a full disk it is not ready, though its page stays true."""

    source: "Box"

    @property
    def ready(self) -> bool:
        return super().ready and self.source.sink.failure is None


class Box:
    """Feeds and requests call `deliver`, `send`, `position` and `configure`, while `run` runs."""

    def __init__(
        self,
        writer: Writer,
        engine: Engine,
        decoder: Decoder,
        notify: NotifySettings,
        retention_days: float,
    ) -> None:
        self.writer = writer
        self.host = _BoxHost(engine, decoder, self, self)
        self._wake = asyncio.Event()
        self._turn = asyncio.Lock()  # of the host and the writer
        saved = {
            (subject, key): value
            for subject, rows in writer.saved(NOTIFY)
            for key, value in rows.items()
        }
        self.notifications = Notifications(notify, saved, self._wake.set, self.host.clock)
        self.settings = {
            subject: msgspec.json.decode(rows[""], type=SubjectSettings)
            for subject, rows in writer.saved(SETTINGS)
        }
        self._inbox = Inbox(writer.next_offset, writer.last_input)
        self.sink = StoreSink(self.host, writer, self._inbox, self.notifications)
        self._upkeep = Upkeep(self.host, writer, retention_days, self._forget)
        self._restored, self._stopping = asyncio.Event(), False
        self._last_round = time.monotonic()
        self._next_tick = 0.0
        self._due_tick: tuple[int, int] | None = None  # a time, and the input that came before it

    @property
    def trouble(self) -> str | None:
        if not self._restored.is_set():
            return "the agent is restoring its subjects"
        return "the disk is full, so no readings are taken" if self.sink.overflowing else None

    @property
    def partitions(self) -> list[int]:
        return [0] if self._restored.is_set() else []

    @property
    def lag(self) -> int:
        return len(self._inbox)

    def is_healthy(self) -> bool:
        return self.host.ready and time.monotonic() - self._last_round < _STALLED_S

    async def write(self, step: Step) -> None:
        await self.sink.write(step)

    def deliver(self, payloads: Sequence[Payload], position: Position | None = None) -> Delivery:
        """Raises `OSError` if it will not even look at them."""
        if self.sink.overflowing and self.sink.failure:
            raise OSError(str(self.sink.failure))
        is_long = sum(len(payload.value) for payload in payloads) >= LONG_BYTES
        if self._stopping or (is_long and self.host.backlog.full):
            raise BusyError("the agent is busy or stopping: try again shortly")
        self._wake.set()
        return self._inbox.add(payloads, position, self.host.clock())

    async def send(self, payloads: Sequence[Payload], position: Position | None = None) -> None:
        await self.deliver(packed(payloads), position).stored()

    async def position(self, feed: str, subject: str) -> dict[str, bytes]:
        await self._restored.wait()
        async with self._turn:
            return dict(self.writer.saved(FEED + feed, subject)).get(subject, {})

    async def configure(self, subject: str, settings: SubjectSettings | None) -> None:
        """Raises `UnusableError` for bad settings, and `OSError` if they are not on disk."""
        self.host.engine.config.check(settings)
        await self._restored.wait()
        async with self._turn:
            await self.host.configure({subject: settings})
            if settings is None:
                self.settings.pop(subject, None)
            else:
                self.settings[subject] = settings
            if self.sink.failure:
                raise OSError(str(self.sink.failure))

    def hold_timers(self, seconds: float) -> None:
        self._next_tick = time.monotonic() + seconds

    def stop(self) -> None:
        """`run` returns after the round in hand."""
        self._stopping = True
        self._wake.set()

    async def run(self) -> None:
        started = time.monotonic()
        await self.host.write(await self.host.on_thread(self._restore, dict(self.settings)))
        self._restored.set()
        seconds = round(time.monotonic() - started, 2)
        log.info("ready", extra={"streams": self.host.engine.stream_count, "seconds": seconds})
        while True:
            self._wake.clear()
            async with self._turn:
                busy = await self._round()
            self._last_round = time.monotonic()
            if self._stopping:
                return
            if not busy:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._next_tick - time.monotonic()):
                        await self._wake.wait()

    def _restore(self, settings: Mapping[str, SubjectSettings]) -> Step:
        engine = self.host.engine
        if refused := steps.configure(engine, settings).output.rejected:
            log.error(
                "these subjects' settings clash with the agent's, and are not used: see `rejected`",
                extra={"subjects": len(refused)},
            )
        try:
            step = steps.restore(engine, self.writer.saved(ENGINE))
        except NewerFormatError as error:
            raise InputError(f"cannot read the store: {error}") from None
        # The engine repeats what a crash may have kept from going out. Here none can have.
        step.output.alerts = [one for one in step.output.alerts if one.subject in step.changes]
        step.output.rejected += refused
        return step

    async def _round(self) -> bool:
        """A little of each kind of work. True if there is more."""
        if self._inbox:
            await self.host.process(self._inbox.take_arrived())
        await self._run_timers()
        # Whatever the notifications and feeds have to save, and any commit that failed.
        await self.write(Step(Output(), {}))
        if self._due_tick is None:
            await self._upkeep.go_on(self.host.clock())
        return bool(self._inbox) or self._due_tick is not None or self._upkeep.under_way

    async def _run_timers(self) -> None:
        """Tick for a moment once all that had arrived by then is done: a queue is no silence."""
        if self._due_tick is None and time.monotonic() >= self._next_tick:
            self._next_tick = time.monotonic() + TICK_EVERY_S
            self._due_tick = self.host.clock(), self._inbox.next_offset
        if self._due_tick is not None:
            now, end = self._due_tick
            if self._inbox.first_offset >= end and await self.host.tick(now):
                self._due_tick = None

    async def _forget(self, subject: str) -> None:
        await self.host.forget(subject)
        self.settings.pop(subject, None)
        await self.host.on_thread(self.host.engine.configure, subject, None)
