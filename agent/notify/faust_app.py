"""The Faust app of `vitalmend notify`: one agent on the alerts topic."""

import asyncio
import logging
from collections.abc import Set
from contextlib import suppress
from typing import Any

import faust
from faust.types import TP, StreamT

from vitalmend.agent.kafka.faust_apps import faust_options
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.notify.kafka_host import RETRY_S, KafkaHost

log = logging.getLogger(__name__)

STOP_TIMEOUT_S = 5


class _App(faust.App):
    async def on_first_start(self) -> None:
        """Faust would make a data folder, and nothing is kept on disk."""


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
        async for event in stream.noack().events():
            await host.take(event)

    async def on_assigned(_: object, places: Set[TP], **__: Any) -> None:
        host.assign({place.partition for place in places})

    app.on_partitions_assigned.connect(on_assigned, weak=False)
    return app


async def keep_running(settings: KafkaSettings, group: str, host: KafkaHost) -> None:
    """Faust ends on an error that it does not know. The reminders and the alarm must go on."""
    while True:
        app = create_app(settings, group, host)
        tasks = asyncio.create_task(_run(app)), asyncio.create_task(host.stalled.wait())
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await host.release()
            with suppress(TimeoutError):
                await asyncio.wait_for(app.stop(), STOP_TIMEOUT_S)
        await asyncio.sleep(RETRY_S)


async def _run(app: faust.App) -> None:
    try:
        await app.start()
        await app.wait()
        cause = app.crash_reason
    except Exception as error:
        cause = error
    log.error("Faust stopped: %r; trying again", cause)
