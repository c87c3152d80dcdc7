"""The routes: three probes that hold no subject data, the page's files, and its questions."""

import asyncio
from collections import Counter
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from vitalmend.agent.web.desk import Desk
from vitalmend.agent.web.guards import require_token
from vitalmend.agent.web.metrics import registry_for
from vitalmend.agent.web.peers import PATIENCE_S, Peers
from vitalmend.agent.web.questions import (
    ROWS_PER_PAGE,
    Answer,
    DriftQuestion,
    Question,
    SubjectQuestion,
    WardQuestion,
    WardView,
)
from vitalmend.agent.web.settings import WebSettings
from vitalmend.agent.worker.service import ReadingsService

_STATIC = Path(__file__).parent / "static"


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


class Page:
    def __init__(self, readings: ReadingsService, desk: Desk, peers: Peers) -> None:
        self.notice: str | None = None  # shown at the top, such as that the ward is simulated
        self._readings, self._desk, self._peers = readings, desk, peers

    def add_to(self, application: web.Application, settings: WebSettings) -> None:
        api = web.Application(middlewares=[require_token(settings)])
        api.router.add_get("/ward", self._ward)
        api.router.add_get("/subject", self._subject)
        api.router.add_get("/embedding", self._embedding)
        application.add_subapp("/api", api)
        application.router.add_get("/", _file(_STATIC / "index.html"))
        for path in _STATIC.rglob("*.*"):
            application.router.add_get(f"/static/{path.relative_to(_STATIC)}", _file(path))

    async def _ward(self, request: web.Request) -> web.Response:
        answers, unheard = await self._gather(_question(request, WardQuestion))
        parts = [answer.ward for answer in answers if answer.ward]
        rows = [row for part in parts for row in part.rows]
        by_severity: Counter[str] = Counter()
        for part in parts:
            by_severity.update(part.by_severity)
        ward = WardView(
            sum(part.subjects for part in parts),
            by_severity,
            sum(part.matching for part in parts),
            sum(part.following for part in parts),
            sorted(rows, key=lambda row: (row.rank, row.subject))[:ROWS_PER_PAGE],
        )
        return self._reply(
            ward=ward,
            workers=len(parts),
            partitions=self._peers.partition_count,
            unheard=sorted(unheard),
            notice=self.notice,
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
            raise web.HTTPServiceUnavailable(text="the subject's worker did not answer\n")
        return answers[-1]

    async def _gather(self, question: Question) -> tuple[list[Answer], set[int]]:
        """This worker's answer and the others', and the partitions for which none came."""
        try:
            async with asyncio.timeout(PATIENCE_S):
                await self._peers.counted.wait()
        except TimeoutError:
            raise web.HTTPServiceUnavailable(text="the worker cannot reach Kafka\n") from None
        unheard = self._peers.partitions_for(question)
        answers = [await self._desk.answer(question)]
        unheard -= set(answers[0].partitions)
        if unheard:
            answers += await self._peers.ask(question, unheard)
        return answers, unheard.difference(*(answer.partitions for answer in answers))

    def _reply(self, **fields: object) -> web.Response:
        body = msgspec.json.encode({"now": self._readings.clock(), **fields})
        return web.Response(body=body, content_type="application/json")


def _question(request: web.Request, kind: type[Question]) -> Question:
    try:
        return msgspec.convert(dict(request.query), kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise web.HTTPBadRequest(text=f"{ascii(str(error))[1:-1]}\n") from None


def _file(path: Path) -> Handler:
    async def send(_: web.Request) -> web.FileResponse:
        return web.FileResponse(path)

    return send
