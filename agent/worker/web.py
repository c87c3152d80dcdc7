"""The Faust service that listens.

It stands in for Faust's own web server, whose built-in views would show the app's inside.
"""

from collections.abc import Callable

from faust import Service

from vitalmend.agent.web.desk import Desk
from vitalmend.agent.web.peers import Peers
from vitalmend.agent.web.server import HttpServer
from vitalmend.agent.web.settings import WebSettings
from vitalmend.agent.web.views import Page
from vitalmend.agent.worker.service import Worker
from vitalmend.models.queries import Embedder


class WebServer(Service):
    def __init__(
        self,
        settings: WebSettings,
        readings: Worker,
        build_embedder: Callable[[], Embedder],
    ) -> None:
        super().__init__()
        self._settings = settings
        self._server = HttpServer(settings, readings)
        desk = Desk(readings, build_embedder)
        self._peers = Peers(readings.settings, readings, desk)
        self.page = Page(readings, desk, self._peers)
        if settings.page:
            self.page.add_to(self._server.application, settings)

    @property
    def url(self) -> str:
        return self._server.url

    def take_port(self) -> None:
        """Call it before the app starts, since Faust cannot cleanly stop a half-started app."""
        self._server.take_port()

    async def on_start(self) -> None:
        await self._server.start()
        if self._settings.page:
            self.add_future(self._peers.serve())

    async def on_stop(self) -> None:
        await self._server.stop()
