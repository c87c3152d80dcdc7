"""The Faust app of `vitalmend notify`: one agent on the alerts topic."""

import asyncio
import logging
from collections.abc import Set
from contextlib import suppress
from typing import Any, cast

import faust
from aiokafka import TopicPartition
from faust.types import TP, StreamT
from mode.threads import WorkerThread

from vitalmend.agent.kafka.clients import open_consumer
from vitalmend.agent.kafka.faust_apps import faust_options
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.topics import existing_topics
from vitalmend.agent.notify.kafka_host import RETRY_S, KafkaHost

log = logging.getLogger(__name__)

STOP_TIMEOUT_S = 5


class _App(faust.App):
    async def on_first_start(self) -> None:
        """Faust would make a data folder, and nothing is kept on disk."""


class _DaemonThread(WorkerThread):
    """Faust's consumer tries for ever to reach a broker that is gone, and would block the exit."""

    def start(self) -> None:
        self.daemon = True
        super().start()


def create_app(settings: KafkaSettings, group: str, host: KafkaHost) -> faust.App:
    """Call it inside the event loop that is to run the app."""
    app = _App(
        group,
        **faust_options(settings),
        web_enabled=False,
        topic_disable_leader=True,
        topic_allow_declare=False,
        table_standby_replicas=0,
        stream_wait_empty=False,  # it would wait for ever on a broker that is gone
        broker_session_timeout=settings.session_timeout_s,
        broker_heartbeat_interval=settings.session_timeout_s / 5,
    )
    # As bytes, because Faust throws a decoding error into the agent, and restarts it.
    alerts = app.topic(settings.topic("alerts"), key_serializer="raw", value_serializer="raw")

    @app.agent(alerts, name="notify")
    async def notify(stream: StreamT[bytes]) -> None:
        async for event in cast("faust.Stream[bytes]", stream).noack().events():
            await host.take(event)

    async def on_assigned(_: object, places: Set[TP], **__: Any) -> None:
        host.assign({place.partition for place in places})

    app.on_partitions_assigned.connect(cast(Any, on_assigned), weak=False)
    cast(Any, app.consumer)._thread.Worker = _DaemonThread
    return app


async def keep_running(settings: KafkaSettings, group: str, host: KafkaHost) -> None:
    """Faust ends on an error that it does not know. The reminders and the alarm must go on."""
    while True:
        app = create_app(settings, group, host)
        tasks = asyncio.create_task(_run(app, settings)), asyncio.create_task(host.stalled.wait())
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await host.release()
            with suppress(TimeoutError):
                await asyncio.wait_for(app.stop(), STOP_TIMEOUT_S)
        await asyncio.sleep(RETRY_S)


async def _run(app: faust.App, settings: KafkaSettings) -> None:
    try:
        await _rewind_lost_offsets(settings, app.conf.id)
        await app.start()
        await app.wait()
        cause = app.crash_reason
    except Exception as error:
        cause = error
    log.error("Faust stopped: %r; trying again", cause)


async def _rewind_lost_offsets(settings: KafkaSettings, group: str) -> None:
    """Faust drops every record below the group's offset, even in a topic that has begun again."""
    count = (await existing_topics(settings, ["alerts"]))["alerts"]
    places = [TopicPartition(settings.topic("alerts"), partition) for partition in range(count)]
    async with open_consumer(settings, group_id=group) as consumer:
        consumer.assign(places)
        committed = {place: await consumer.committed(place) or 0 for place in places}
        ends = await consumer.end_offsets(places)
        if lost := [place for place in places if committed[place] > ends[place]]:
            log.warning("the alerts topic has begun again: reading it from its start")
            await consumer.commit(await consumer.beginning_offsets(lost))
