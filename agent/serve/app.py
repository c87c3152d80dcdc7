"""Puts the parts of `serve` together, and runs them until a signal or an error."""

import asyncio
import gc
import logging
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path

from vitalmend.agent.feeds.run import run_feeds
from vitalmend.agent.notify.routes import routes as notification_routes
from vitalmend.agent.serve import readings, subjects
from vitalmend.agent.serve.box import Box
from vitalmend.agent.serve.events import Events
from vitalmend.agent.serve.metrics import add_metrics
from vitalmend.agent.serve.settings import ServeSettings
from vitalmend.agent.serve.uploads import Uploads
from vitalmend.agent.store.folder import locked, make_folder
from vitalmend.agent.store.reader import Reader
from vitalmend.agent.store.writer import Writer
from vitalmend.agent.web.desk import Desk
from vitalmend.agent.web.guards import behind_token
from vitalmend.agent.web.server import HttpServer
from vitalmend.agent.web.views import Page
from vitalmend.models.runtime import spare_memory
from vitalmend.stream.inputs.decoding import Decoder

log = logging.getLogger(__name__)

# After a restart, the feeds first fetch what they missed. Until then a silence is our own.
_CATCHING_UP_S = 15
_DISK_FULL = "The disk may be full. New readings are shown, but they are not being stored."


async def serve(settings: ServeSettings, folder: Path) -> None:
    spare_memory()
    async with opened(settings, folder) as (box, _):
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, box.stop)
        gc.freeze()  # all that is loaded by now stays, so no collection need search it
        await run(box, settings)


@asynccontextmanager
async def opened(settings: ServeSettings, folder: Path) -> AsyncIterator[tuple[Box, str]]:
    """The box on its store, and the URL at which it listens."""
    async with AsyncExitStack() as stack:
        make_folder(folder)
        stack.enter_context(locked(folder))
        writer = stack.enter_context(closing(Writer(folder)))
        engine, decoder = settings.build_engine(), Decoder(settings.zone)
        box = Box(writer, engine, decoder, settings, settings.retention_days)
        stack.callback(box.host.close)
        if settings.nightscout or settings.dexcom:
            box.hold_timers(_CATCHING_UP_S)
        events = stack.enter_context(closing(Events(box, Reader(folder))))
        server = _server_for(box, events, settings)
        server.take_port()
        box.notifications.page_url = server.url if settings.page else None
        await server.start()
        stack.push_async_callback(server.stop)
        yield box, server.url


def _server_for(box: Box, events: Events, settings: ServeSettings) -> HttpServer:
    server = HttpServer(settings, box.host)
    add_metrics(server.metrics, box)
    server.application.on_shutdown.append(events.end_streams)
    if settings.on_loopback or settings.web_token:
        guarded = [*readings.routes(box), *subjects.routes(box, settings), *events.routes()]
        server.application.add_routes(behind_token(settings, guarded))
        server.application.add_routes(Uploads(box, settings).routes())
    else:
        log.warning("only health and metrics are served: the rest needs VITALMEND_WEB_TOKEN")
    if settings.page:
        page = Page(box.host, Desk(box.host, settings.build_embedder))
        page.add_to(server.application, settings, notification_routes(box.notifications))

        def show_failure(_: object) -> None:
            page.notice = _DISK_FULL if box.sink.failure else None

        box.sink.listeners.add(show_failure)
    return server


async def run(box: Box, settings: ServeSettings) -> None:
    """Until `box.stop`, or until one of the parts fails."""
    feeds = asyncio.create_task(run_feeds(settings, box, box.notifications.alarm))
    await asyncio.sleep(0)  # its first step checks the feeds' settings, and takes their port
    if feeds.done():
        feeds.result()
    running = asyncio.create_task(box.run())
    helpers = [feeds, asyncio.create_task(box.notifications.run(box.is_healthy))]
    done, _ = await asyncio.wait([running, *helpers], return_when=asyncio.FIRST_COMPLETED)
    box.stop()
    for task in helpers:
        task.cancel()
    await asyncio.wait([running, *helpers])
    for task in (*done, running):
        task.result()
