"""`/subjects`: what the `subjects` topic is on Kafka."""

import msgspec
from aiohttp import web

from vitalmend.agent.host.records import PlainRecord
from vitalmend.agent.host.subjects import parse_settings
from vitalmend.agent.serve.box import Box
from vitalmend.agent.serve.readings import body_of, checked_subject, refusals
from vitalmend.agent.serve.uploads import upload_secret
from vitalmend.agent.web.settings import WebSettings
from vitalmend.stream.readings import MAX_MESSAGE_BYTES, UnusableError
from vitalmend.stream.subjects import SubjectSettings

_ONE = "/subjects/{subject:[^/]+}"


def routes(box: Box, settings: WebSettings) -> list[web.RouteDef]:
    async def get_all(_: web.Request) -> web.Response:
        return _reply(box.settings)

    async def get(request: web.Request) -> web.Response:
        subject = _subject(request)
        return _reply(box.settings.get(subject) or SubjectSettings(subject))

    async def change(request: web.Request) -> web.Response:
        subject = _subject(request)
        body = await body_of(request, MAX_MESSAGE_BYTES) if request.method == "PUT" else None
        try:
            _, wanted = parse_settings(PlainRecord(0, None, subject.encode(), body))
            with refusals():
                await box.configure(
                    subject, wanted and msgspec.structs.replace(wanted, subject=subject)
                )
        except UnusableError as error:
            raise web.HTTPUnprocessableEntity(text=f"{ascii(str(error))[1:-1]}\n") from None
        return await get(request)

    async def get_secret(request: web.Request) -> web.Response:
        if settings.web_token is None:
            raise web.HTTPNotFound(text="there is no token, so uploads need no secret\n")
        secret = upload_secret(settings.web_token.get_secret_value(), _subject(request))
        return web.Response(text=f"{secret}\n")

    return [
        web.get("/subjects", get_all),
        web.get(_ONE, get),
        web.put(_ONE, change),
        web.delete(_ONE, change),
        web.get(f"{_ONE}/upload-secret", get_secret),
    ]


def _subject(request: web.Request) -> str:
    return checked_subject(request.match_info["subject"])


def _reply(content: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json")
