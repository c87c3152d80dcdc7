"""Runs the Faust app, with a small page on which people acknowledge and snooze."""

from contextlib import AsyncExitStack
from pathlib import Path

from aiohttp import web

from vitalmend.agent import web as web_package
from vitalmend.agent.kafka.producer import Producer
from vitalmend.agent.kafka.topics import ensure_topics
from vitalmend.agent.notify import state_topic
from vitalmend.agent.notify.faust_app import keep_running
from vitalmend.agent.notify.kafka_host import KafkaHost
from vitalmend.agent.notify.routes import routes
from vitalmend.agent.notify.settings import KafkaNotifySettings
from vitalmend.agent.tasks import run_together
from vitalmend.agent.web.guards import require_token
from vitalmend.agent.web.probes import health_routes
from vitalmend.agent.web.server import HttpServer

_STATIC = Path(web_package.__file__).parent / "static"


async def notify_from_kafka(settings: KafkaNotifySettings) -> None:
    """Runs until cancelled. A missing broker is an error now, and only an outage later."""
    counts = await ensure_topics(settings, ["alerts", state_topic.NAME])
    group = settings.notify_group or f"{settings.group}-notify"
    async with AsyncExitStack() as stack:
        producer = await stack.enter_async_context(Producer(settings))
        state = state_topic.StateTopic(settings, group, producer, counts[state_topic.NAME])
        host = KafkaHost(settings, state)
        server = _server(settings, host)
        server.take_port()
        host.notifications.page_url = server.url if settings.page else None
        await server.start()
        stack.push_async_callback(server.stop)
        sending = host.notifications.run(lambda: host.is_ready)
        await run_together(
            [keep_running(settings, group, host), host.keep_state(), host.watch(), sending]
        )


def _server(settings: KafkaNotifySettings, host: KafkaHost) -> HttpServer:
    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "notifications.html")

    server = HttpServer(settings)
    server.application.add_routes(health_routes(lambda: host.is_ready))
    if settings.page:
        api = web.Application(middlewares=[require_token(settings)])
        api.add_routes(routes(host.notifications))
        server.application.add_subapp("/api", api)
        server.application.add_routes([web.get("/", page), web.static("/static", _STATIC)])
    return server
