"""The part of Nightscout's API v1 that xDrip+ and Juggluco use to upload.

Both send the SHA-1 of their secret in an `api-secret` header, and send the same entries again
until they get a success. Juggluco takes only 200 for one, and needs a body with it.
"""

import asyncio
import hashlib
import hmac
from importlib.metadata import version
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from vitalmend.agent.feeds.sink import Payload
from vitalmend.agent.serve.arrays import arrays_of
from vitalmend.agent.serve.box import Box
from vitalmend.agent.serve.readings import body_of, checked_subject, refusals
from vitalmend.agent.serve.settings import ServeSettings
from vitalmend.agent.web.guards import bearer_of, is_same_secret
from vitalmend.stream.inputs.payloads import nightscout

MAX_UPLOAD_BYTES = 8 << 20  # Juggluco sends up to 10,440 entries, of up to 350 bytes
UNNAMED = "me"
_UNUSED = "{kind:treatments|devicestatus|activity}{rest:(\\.json|/.*)?}"

_decode = msgspec.json.Decoder(list[dict[str, Any]] | dict[str, Any]).decode


def upload_secret(token: str, subject: str) -> str:
    """It lets a phone upload for one subject, and do nothing else."""
    return hmac.new(token.encode(), b"upload " + subject.encode(), "sha256").hexdigest()[:32]


class Uploads:
    def __init__(self, box: Box, settings: ServeSettings) -> None:
        self._box, self._settings = box, settings

    def routes(self) -> list[web.RouteDef]:
        ways = [
            ("POST", "entries{rest:(\\.json|/)?}", self._entries),
            ("GET", "status{rest:(\\.json)?}", _status),
            ("*", _UNUSED, _pass_over),
        ]
        return [
            # Juggluco doubles the slash if its address ends in one.
            web.route(method, f"{root}{slash}api/v1/{path}", self._guarded(handler))
            for root in ("", "/subjects/{subject:[^/]+}")
            for slash in ("/", "//")
            for method, path, handler in ways
        ]

    def _subject(self, request: web.Request) -> str:
        named = request.match_info.get("subject", request.query.get("subject"))
        return (self._settings.subject or UNNAMED) if named is None else checked_subject(named)

    def _guarded(self, handler: Handler) -> Handler:
        async def check(request: web.Request) -> web.StreamResponse:
            if self._settings.web_token is not None:
                token = self._settings.web_token.get_secret_value()
                secrets = token, upload_secret(token, self._subject(request))
                hashed = request.headers.get("api-secret", "").lower()
                if not any(
                    is_same_secret(hashed, hashlib.sha1(secret.encode()).hexdigest())
                    or is_same_secret(bearer_of(request), secret)
                    for secret in secrets
                ):
                    raise web.HTTPUnauthorized(
                        text="the API secret must be the token, or this subject's upload secret\n"
                    )
            return await handler(request)

        return check

    async def _entries(self, request: web.Request) -> web.Response:
        key = self._subject(request).encode()
        body = await body_of(request, MAX_UPLOAD_BYTES)
        if len(body) > MAX_UPLOAD_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_UPLOAD_BYTES, len(body))
        messages = await asyncio.to_thread(_messages_of, body)
        with refusals():
            await self._box.send([Payload(message, key) for message in messages])
        # Also for entries that were rejected: a failure would stop all that follow them.
        return web.json_response([])


def _messages_of(body: bytes) -> list[bytes]:
    """The glucose entries, oldest first, in messages of a size that the agent takes."""
    try:
        document = _decode(body)
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise web.HTTPBadRequest(text="send an entry, or an array of entries, in JSON\n") from None
    entries = [
        _as_entry(item)
        for item in (document if isinstance(document, list) else [document])
        if item.get("type") not in ("mbg", "cal")
    ]
    entries.sort(
        key=lambda entry: date if isinstance(date := entry.get("date"), int | float) else 0
    )
    return list(arrays_of(map(msgspec.json.encode, entries)))


def _as_entry(item: dict[str, Any]) -> dict[str, Any]:
    """Other forms name their own subject, which would let one phone write for another person."""
    if not nightscout.is_entry(item):
        return {}  # it is published as rejected
    return {name: value for name, value in item.items() if name not in ("subject", "resourceType")}


async def _status(_: web.Request) -> web.Response:
    return web.json_response({"status": "ok", "name": "vitalmend", "version": version("vitalmend")})


async def _pass_over(_: web.Request) -> web.Response:
    """The apps report a failure, and keep trying, unless these succeed."""
    return web.json_response([])
