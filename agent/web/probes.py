"""The three probes. They hold no subject data, so they need no token."""

from collections.abc import Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from vitalmend.agent.host.host import Host
from vitalmend.agent.web.metrics import add_host_metrics


def health_routes(is_ready: Callable[[], bool]) -> list[web.RouteDef]:
    async def health(_: web.Request) -> web.Response:
        # A worker that can no longer take readings exits, so answering is the proof.
        return web.json_response({"status": "ok"})

    async def ready(_: web.Request) -> web.Response:
        if is_ready():
            return web.json_response({"status": "ready"})
        return web.json_response({"status": "not ready"}, status=503)

    return [web.get("/health", health), web.get("/ready", ready)]


def add_probes(application: web.Application, host: Host, registry: CollectorRegistry) -> None:
    add_host_metrics(registry, host)

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(registry), headers=headers)

    application.add_routes([*health_routes(lambda: host.ready), web.get("/metrics", metrics)])
