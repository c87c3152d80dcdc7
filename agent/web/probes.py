"""The three probes. They hold no subject data, so they need no token."""

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from vitalmend.agent.web.metrics import registry_for
from vitalmend.agent.worker.service import ReadingsService


def add_probes(application: web.Application, readings: ReadingsService) -> None:
    registry = registry_for(readings)

    async def health(_: web.Request) -> web.Response:
        # A worker that can no longer take readings exits, so answering is the proof.
        return web.json_response({"status": "ok"})

    async def ready(_: web.Request) -> web.Response:
        if readings.ready:
            return web.json_response({"status": "ready"})
        return web.json_response({"status": "joining or restoring"}, status=503)

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(registry), headers=headers)

    application.add_routes(
        [web.get("/health", health), web.get("/ready", ready), web.get("/metrics", metrics)]
    )
