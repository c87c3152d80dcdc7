"""Runs the Faust app, with a small page on which people acknowledge and snooze."""

import asyncio
import signal
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from aiohttp import web

from vitalmend.agent import web as web_package
from vitalmend.agent.kafka.clients import CLOSE_TIMEOUT_S, BrokerError
from vitalmend.agent.kafka.producer import Producer
from vitalmend.agent.kafka.topics import ensure_topics
from vitalmend.agent.notify import state_topic
from vitalmend.agent.notify.faust_app import NotifyApp
from vitalmend.agent.notify.routes import routes
from vitalmend.agent.notify.settings import KafkaNotifySettings
from vitalmend.agent.web.guards import require_token
from vitalmend.agent.web.server import HttpServer

_STATIC = Path(web_package.__file__).parent / "static"
_STOP_TIMEOUT_S = 15


async def notify_from_kafka(settings: KafkaNotifySettings) -> None:
    """Until SIGINT or SIGTERM. A missing broker is an error now, and only an outage later."""
    counts = await ensure_topics(settings, ["alerts", state_topic.NAME])
    group = settings.notify_group or f"{settings.group}-notify"
    async with AsyncExitStack() as stack:
        producer = await stack.enter_async_context(Producer(settings))
        state = state_topic.StateTopic(settings, group, producer, counts[state_topic.NAME])
        app = NotifyApp(settings, settings, group, state)
        server = _server(settings, app)
        server.take_port()
        app.notifications.page_url = server.url if settings.page else None
        await server.start()
        stack.push_async_callback(server.stop)
        stack.push_async_callback(_stop, app)
        await _until_stopped(app)


async def _until_stopped(app: NotifyApp) -> None:
    async def run_faust() -> None:
        await app.start()
        await app.wait()
        raise BrokerError(f"Faust stopped: {app.crash_reason!r}")

    signalled = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    sending = app.notifications.run(lambda: app.is_ready)
    jobs = signalled.wait(), run_faust(), app.keep_state(), app.watch_broker(), sending
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for finished in done:
        finished.result()


async def _stop(app: NotifyApp) -> None:
    """What cannot be saved now costs a repeated message, and loses none."""
    with suppress(BrokerError, TimeoutError):
        await asyncio.wait_for(app.save(), CLOSE_TIMEOUT_S)
    with suppress(TimeoutError):
        await asyncio.wait_for(app.stop(), _STOP_TIMEOUT_S)


def _server(settings: KafkaNotifySettings, app: NotifyApp) -> HttpServer:
    async def health(_: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def ready(_: web.Request) -> web.Response:
        if app.is_ready:
            return web.json_response({"status": "ready"})
        return web.json_response({"status": "not ready"}, status=503)

    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "notifications.html")

    server = HttpServer(settings)
    server.application.add_routes([web.get("/health", health), web.get("/ready", ready)])
    if settings.page:
        api = web.Application(middlewares=[require_token(settings)])
        api.add_routes(routes(app.notifications))
        server.application.add_subapp("/api", api)
        server.application.add_routes([web.get("/", page), web.static("/static", _STATIC)])
    return server
