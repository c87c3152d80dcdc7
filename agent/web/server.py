"""The HTTP server, with the guards and the probes. Its owner adds the other routes."""

import errno
import logging
import os
import socket

from aiohttp import web
from prometheus_client import CollectorRegistry
from yarl import URL

from vitalmend.agent.host.host import Host
from vitalmend.agent.web.guards import guarded_application
from vitalmend.agent.web.probes import add_probes
from vitalmend.agent.web.settings import DEFAULT_PORT, WebSettings

log = logging.getLogger(__name__)

_PORTS_TO_TRY = 20
_WAITING_CONNECTIONS = 2048  # one that is turned away tries again only after a second


class HttpServer:
    def __init__(self, settings: WebSettings, host: Host | None = None) -> None:
        """With no `host` there are no probes."""
        self.url = ""  # known once it has its port
        self.application = guarded_application(settings)
        self.metrics = CollectorRegistry()
        if host is not None:
            add_probes(self.application, host, self.metrics)
        self._settings = settings
        # aiohttp's own logs quote URLs, which name subjects, and bad headers, which hold tokens.
        silent = logging.Logger("silent", logging.CRITICAL)
        self._runner = web.AppRunner(
            self.application, access_log=None, logger=silent, shutdown_timeout=1
        )

    def take_port(self) -> None:
        """Apart from `start`, so that a busy port is found before anything else has started."""
        self._listener = _listen(self._settings)
        host, port = self._listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = str(URL.build(scheme="http", host=host, port=port, path="/"))

    async def start(self) -> None:
        await self._runner.setup()
        await web.SockSite(self._runner, self._listener, backlog=_WAITING_CONNECTIONS).start()
        log.info("listening", extra={"url": self.url, "bind": self._settings.web_bind})

    async def stop(self) -> None:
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
