"""The Faust service that listens.

It stands in for Faust's own web server, whose built-in views would show the app's inside.
"""

import errno
import logging
import os
import socket
from collections.abc import Callable

from aiohttp import web
from faust import Service
from yarl import URL

from vitalmend.agent.web.desk import Desk
from vitalmend.agent.web.guards import guarded_application
from vitalmend.agent.web.peers import Peers
from vitalmend.agent.web.probes import add_probes
from vitalmend.agent.web.settings import DEFAULT_PORT, WebSettings
from vitalmend.agent.web.views import Page
from vitalmend.agent.worker.service import ReadingsService
from vitalmend.models.queries import Embedder

log = logging.getLogger(__name__)

_PORTS_TO_TRY = 20


class WebServer(Service):
    def __init__(
        self,
        settings: WebSettings,
        readings: ReadingsService,
        build_embedder: Callable[[], Embedder],
    ) -> None:
        super().__init__()
        self.url = ""  # known once it has its port
        self._settings = settings
        desk = Desk(readings, build_embedder)
        self._peers = Peers(readings.settings, readings, desk)
        self.page = Page(readings, desk, self._peers)
        application = guarded_application(settings)
        add_probes(application, readings)
        if settings.page:
            self.page.add_to(application, settings)
        # aiohttp's own logs quote URLs, which name subjects, and bad headers, which hold tokens.
        silent = logging.Logger("silent", logging.CRITICAL)
        self._runner = web.AppRunner(
            application, access_log=None, logger=silent, shutdown_timeout=1
        )

    def take_port(self) -> None:
        """Call it before the app starts, since Faust cannot cleanly stop a half-started app."""
        self._listener = _listen(self._settings)
        host, port = self._listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = str(URL.build(scheme="http", host=host, port=port, path="/"))

    async def on_start(self) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, self._listener).start()
        log.info("listening", extra={"url": self.url, "bind": self._settings.web_bind})
        if self._settings.page:
            self.add_future(self._peers.serve())

    async def on_stop(self) -> None:
        await self._runner.cleanup()


def _listen(settings: WebSettings) -> socket.socket:
    host, port = settings.web_bind, settings.web_port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    ports = [*range(DEFAULT_PORT, DEFAULT_PORT + _PORTS_TO_TRY), 0] if port is None else [port]
    while True:
        port = ports.pop(0)
        try:
            return socket.create_server((host, port), family=family)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or not ports:
                raise OSError(
                    f"cannot listen on {host} port {port} ({os.strerror(error.errno or 0)}): "
                    "check --web-bind and --web-port"
                ) from None
