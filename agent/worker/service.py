"""The Faust service that carries the readings. It is all that views and agents need to know."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

from aiokafka.errors import KafkaError
from faust import Service

from vitalmend.agent.kafka.clients import BrokerError, SetupError
from vitalmend.agent.kafka.outbox import clock_ms
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.worker.follow import RETRY_S
from vitalmend.agent.worker.session import Session, open_session
from vitalmend.agent.worker.stats import Stats
from vitalmend.agent.worker.subjects import SubjectInbox
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.live.engine import Engine

log = logging.getLogger(__name__)

DRAIN_TIMEOUT_S = 10

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


class ReadingsService(Service):
    def __init__(self, settings: KafkaSettings, engine: Engine, decoder: Decoder) -> None:
        super().__init__()
        self.settings = settings
        self.engine = engine  # to be touched only inside `on_thread`
        self.decoder = decoder
        self.clock: Callable[[], int] = clock_ms  # UTC ms; the simulated ward's runs faster
        self.stats = Stats()
        self.subjects = SubjectInbox()
        self._session: Session | None = None
        # Off the event loop, so that inference never holds up a heartbeat.
        self._thread = ThreadPoolExecutor(1, "engine")

    @property
    def ready(self) -> bool:
        """In the group, with the subjects' settings loaded and its partitions' state restored."""
        return self._session is not None and self._session.ready

    @property
    def positions(self) -> dict[int, int]:
        """For each partition that it owns, the offset before which all is published and stored."""
        owned = self._session.ledger.owned if self._session and self.ready else {}
        return {partition: its.position for partition, its in owned.items()}

    @property
    def partitions(self) -> list[int]:
        return sorted(self.positions)

    @property
    def lag(self) -> int:
        """The records that wait on its partitions, as of a second ago at most."""
        ends = self._session.ends if self._session else {}
        return sum(max(0, ends.get(partition, 0) - at) for partition, at in self.positions.items())

    async def on_thread(
        self, function: Callable[[*Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Run a function on the engine's thread, between two batches."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)

    async def on_start(self) -> None:
        self.serving = asyncio.create_task(self._serve())  # it ends only with an error, or on stop

    async def _serve(self) -> None:
        await self.subjects.loaded.wait()
        while True:
            try:
                async with open_session(self) as self._session:
                    try:
                        await self._session.run()
                    finally:
                        self._session.ready = False
            except SetupError:
                raise
            except BrokerError as error:
                # What was in flight is unknown, so start afresh from the state topic.
                log.warning("%s; trying again", error)
            self._session = None
            await asyncio.sleep(RETRY_S)

    async def on_stop(self) -> None:
        if self._session is not None and self.ready:
            try:
                await asyncio.wait_for(self._session.drain(), DRAIN_TIMEOUT_S)
            except (KafkaError, TimeoutError):
                log.warning("stopping without a commit: the next owner repeats the last readings")
        self.serving.cancel()
        with suppress(asyncio.CancelledError, Exception):  # `running` reports the task's error
            await self.serving
        self._thread.shutdown()
