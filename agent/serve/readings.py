"""`POST /readings`, and what the other ways in share with it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import hdrs, web

from vitalmend.agent.feeds.sink import Payload
from vitalmend.agent.serve.box import Box, BusyError
from vitalmend.stream.readings import MAX_MESSAGE_BYTES, MAX_SUBJECT_LENGTH

_BODY_PATIENCE_S = 120
_RETRY = {hdrs.RETRY_AFTER: "5"}


def routes(box: Box) -> list[web.RouteDef]:
    async def post(request: web.Request) -> web.Response:
        subject = request.query.get("subject")
        key = None if subject is None else checked_subject(subject).encode()
        with refusals():
            # One over the limit is passed on too: it is published as a rejection and a fault.
            delivery = box.deliver([Payload(await body_of(request, MAX_MESSAGE_BYTES), key)])
            await delivery.stored()
        details = {entry.reason: entry.detail for entry in reversed(delivery.rejected)}
        rejected = [{"reason": reason, "detail": detail} for reason, detail in details.items()]
        status = 200 if delivery.accepted else 413 if "too_large" in details else 422
        return web.json_response(
            {"accepted": delivery.accepted, "rejected": rejected}, status=status
        )

    return [web.post("/readings", post)]


async def body_of(request: web.Request, limit: int) -> bytes:
    """Unpacked, and cut one byte past the limit."""
    try:
        async with asyncio.timeout(_BODY_PATIENCE_S):
            return await request.content.readexactly(limit + 1)
    except asyncio.IncompleteReadError as end:
        return end.partial
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        refusal = web.HTTPBadRequest(text="the body did not arrive whole\n")
        refusal.force_close()
        raise refusal from None


def checked_subject(subject: str) -> str:
    # Bytes that are not UTF-8 arrive as U+FFFD, and would run two people's names together.
    if not 0 < len(subject) <= MAX_SUBJECT_LENGTH or "\ufffd" in subject or not _encodes(subject):
        raise web.HTTPBadRequest(
            text=f"a subject is 1 to {MAX_SUBJECT_LENGTH} characters, in UTF-8\n"
        )
    return subject


def _encodes(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except BusyError as error:
        raise web.HTTPServiceUnavailable(text=f"{error}\n", headers=_RETRY) from None
    except OSError:
        raise web.HTTPInsufficientStorage(
            text="the disk may be full, and this is not stored: send it again\n", headers=_RETRY
        ) from None
