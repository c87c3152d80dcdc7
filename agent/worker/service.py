"""The host of a worker's engine, with Kafka as its source and sink, and its Faust service."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field

from aiokafka.errors import KafkaError
from faust import Service

from vitalmend.agent.host.host import Host
from vitalmend.agent.host.steps import Step
from vitalmend.agent.kafka.clients import BrokerError, SetupError
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.worker.follow import RETRY_S
from vitalmend.agent.worker.session import STARTING, UNREACHABLE, Session, open_session
from vitalmend.agent.worker.subjects import SubjectInbox
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.live.engine import Engine

log = logging.getLogger(__name__)

DRAIN_TIMEOUT_S = 10


@dataclass
class _NoSession:
    trouble: str
    partitions: list[int] = field(default_factory=list)
    lag: int = 0

    async def write(self, step: Step) -> None:
        raise BrokerError(self.trouble)


class Worker(Host):
    def __init__(self, settings: KafkaSettings, engine: Engine, decoder: Decoder) -> None:
        super().__init__(engine, decoder, _NoSession(STARTING), _NoSession(STARTING))
        self.settings = settings
        self.subjects = SubjectInbox(engine.config)

    @property
    def positions(self) -> dict[int, int]:
        """For each partition that it owns, the offset before which all is published and stored."""
        return self.source.positions if isinstance(self.source, Session) else {}

    def start(self) -> None:
        self.serving = asyncio.create_task(self._serve())  # it ends only with an error, or on stop

    async def _serve(self) -> None:
        await self.subjects.loaded.wait()
        while True:
            try:
                async with open_session(self, self.settings, self.subjects) as session:
                    self.source, self.sink = session, session.ledger
                    await session.run()
            except SetupError:
                raise
            except BrokerError as error:
                # What was in flight is unknown, so start afresh from the state topic.
                log.warning("%s; trying again", error)
            self.source = self.sink = _NoSession(UNREACHABLE)
            await asyncio.sleep(RETRY_S)

    async def stop(self) -> None:
        if isinstance(self.source, Session):
            committed = False
            with suppress(KafkaError, TimeoutError):
                committed = await asyncio.wait_for(self.source.leave(), DRAIN_TIMEOUT_S)
            if not committed:
                log.warning("stopping without a commit: the next owner repeats the last readings")
        self.serving.cancel()
        with suppress(asyncio.CancelledError, Exception):  # `until_stopped` reports its error
            await self.serving
        self.close()


class WorkerService(Service):
    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker = worker

    async def on_start(self) -> None:
        self._worker.start()

    async def on_stop(self) -> None:
        await self._worker.stop()
