"""The page's routes: its files, and its questions."""

import asyncio
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Protocol

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from vitalmend.agent.host.host import Host
from vitalmend.agent.web.desk import Desk
from vitalmend.agent.web.guards import require_token
from vitalmend.agent.web.questions import (
    Answer,
    DriftQuestion,
    Question,
    SubjectQuestion,
    WardQuestion,
)
from vitalmend.agent.web.settings import WebSettings
from vitalmend.agent.web.survey import combined

_STATIC = Path(__file__).parent / "static"
_COUNTING_S = 2.0


class OtherWorkers(Protocol):
    """Those that hold the rest of the ward."""

    partition_count: int
    counted: asyncio.Event

    def partitions_for(self, question: Question) -> set[int]: ...

    async def ask(self, question: Question, partitions: Collection[int]) -> list[Answer]: ...


class Page:
    def __init__(self, host: Host, desk: Desk, peers: OtherWorkers | None = None) -> None:
        """With no `peers`, the host holds the whole ward."""
        self.notice: str | None = None  # shown at the top, such as that the ward is simulated
        self._host, self._desk, self._peers = host, desk, peers

    def add_to(
        self,
        application: web.Application,
        settings: WebSettings,
        routes: Iterable[web.RouteDef] = (),
    ) -> None:
        """`routes` join the page's own under /api, behind the token."""
        api = web.Application(middlewares=[require_token(settings)])
        api.router.add_get("/ward", self._ward)
        api.router.add_get("/subject", self._subject)
        api.router.add_get("/embedding", self._embedding)
        api.add_routes(routes)
        application.add_subapp("/api", api)
        application.router.add_get("/", _file(_STATIC / "index.html"))
        for path in _STATIC.rglob("*.*"):
            application.router.add_get(f"/static/{path.relative_to(_STATIC)}", _file(path))

    async def _ward(self, request: web.Request) -> web.Response:
        answers, unheard = await self._gather(_question(request, WardQuestion))
        parts = [answer.ward for answer in answers if answer.ward]
        return self._reply(
            ward=combined(parts), workers=len(parts), unheard=unheard, notice=self.notice
        )

    async def _subject(self, request: web.Request) -> web.Response:
        answer = await self._from_owner(_question(request, SubjectQuestion))
        if answer.subject is None:
            raise web.HTTPNotFound(text="no worker holds this subject\n")
        return self._reply(subject=answer.subject)

    async def _embedding(self, request: web.Request) -> web.Response:
        answer = await self._from_owner(_question(request, DriftQuestion))
        return self._reply(drift=answer.drift)

    async def _from_owner(self, question: Question) -> Answer:
        answers, unheard = await self._gather(question)
        if unheard:
            raise _unavailable("the worker that holds this subject does not answer")
        return answers[-1]

    async def _gather(self, question: Question) -> tuple[list[Answer], list[int]]:
        """This host's answer and the others', and the partitions for which none came."""
        self._refuse_in_trouble()
        answers, unheard = [await self._desk.answer(question)], set[int]()
        if self._peers:
            unheard = await _partitions_for(self._peers, question) - set(answers[0].partitions)
            if unheard:
                answers += await self._peers.ask(question, unheard)
        self._refuse_in_trouble()  # it may be why the others were silent
        heard = {partition for answer in answers for partition in answer.partitions}
        if not heard:
            raise _unavailable("no worker has taken up the subjects yet")
        return answers, sorted(unheard - heard)

    def _refuse_in_trouble(self) -> None:
        """An engine that gets no readings would show a calm ward."""
        if trouble := self._host.trouble:
            raise _unavailable(trouble)

    def _reply(self, **fields: object) -> web.Response:
        body = msgspec.json.encode({"now": self._host.clock(), **fields})
        return web.Response(body=body, content_type="application/json")


async def _partitions_for(peers: OtherWorkers, question: Question) -> set[int]:
    try:
        async with asyncio.timeout(_COUNTING_S):
            await peers.counted.wait()
    except TimeoutError:
        raise _unavailable("the worker cannot reach Kafka") from None
    return peers.partitions_for(question)


def _unavailable(reason: str) -> web.HTTPServiceUnavailable:
    return web.HTTPServiceUnavailable(text=f"{reason}\n")


def _question(request: web.Request, kind: type[Question]) -> Question:
    try:
        return msgspec.convert(dict(request.query), kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise web.HTTPBadRequest(text=f"{ascii(str(error))[1:-1]}\n") from None


def _file(path: Path) -> Handler:
    async def send(_: web.Request) -> web.FileResponse:
        return web.FileResponse(path)

    return send
