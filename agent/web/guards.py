"""What stands between a request and the views: checks of Host and Origin, the token, headers."""

import hashlib
import hmac
import logging
import traceback
from collections.abc import Iterable
from ipaddress import ip_address

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

from vitalmend.agent.web.settings import WebSettings

log = logging.getLogger(__name__)

PROBES = ("/health", "/ready", "/metrics")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Server": "vitalmend",
    "X-Content-Type-Options": "nosniff",
}


def guarded_application(settings: WebSettings) -> web.Application:
    application = web.Application(
        middlewares=[_contain_errors, _check_host(settings), _check_origin]
    )
    application.on_response_prepare.append(_add_headers)
    return application


def require_token(settings: WebSettings) -> Middleware:
    """The token travels in a header, never a cookie or a URL, so no other site or log gets it."""
    token = settings.web_token

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if token and not is_same_secret(bearer_of(request), token.get_secret_value()):
            raise web.HTTPUnauthorized(
                text="send the token as `Authorization: Bearer TOKEN`\n",
                headers={hdrs.WWW_AUTHENTICATE: "Bearer"},
            )
        return await handler(request)

    return check


def behind_token(settings: WebSettings, routes: Iterable[web.RouteDef]) -> list[web.RouteDef]:
    check = require_token(settings)

    def guarded(handler: Handler) -> Handler:
        async def handle(request: web.Request) -> web.StreamResponse:
            return await check(request, handler)

        return handle

    return [web.route(one.method, one.path, guarded(one.handler), **one.kwargs) for one in routes]


def bearer_of(request: web.Request) -> str:
    scheme, _, given = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    return given.strip() if scheme.lower() == "bearer" else ""


def is_same_secret(given: str, wanted: str) -> bool:
    return hmac.compare_digest(_digest(given), _digest(wanted))


def _digest(token: str) -> bytes:
    # Of one length, so that the comparison does not give away the token's.
    return hashlib.sha256(token.encode(errors="replace")).digest()


def _check_host(settings: WebSettings) -> Middleware:
    """Another site can point a name of its own at this address, and then read it as its own."""
    names = {"localhost", *(settings.web_hosts or ())}

    def is_ours(header: str) -> bool:
        try:
            host = (URL.build(scheme="http", authority=header).host or "").rstrip(".")
            return host in names or ip_address(host).is_loopback or not settings.on_loopback
        except ValueError:  # a name that is not ours, or no host at all
            return False

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # On a network, Prometheus uses whatever name its discovery gave it.
        exempt = request.path in PROBES and not settings.on_loopback
        if not exempt and not is_ours(request.headers.get(hdrs.HOST, "")):
            raise web.HTTPForbidden(text="unknown Host: add the name to --web-hosts\n")
        return await handler(request)

    return check


@web.middleware
async def _check_origin(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Any site that the user has open can post to this address. The browser says who is posting.

    It sends `Sec-Fetch-Site` to HTTPS and to loopback, and `Origin` with every write.
    """
    if request.method not in (hdrs.METH_GET, hdrs.METH_HEAD):
        site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get(hdrs.ORIGIN)
        if site is not None:
            is_ours = site == "same-origin"
        else:
            is_ours = origin is None or origin.partition("://")[2] == request.headers.get(hdrs.HOST)
        if not is_ours:
            raise web.HTTPForbidden(text="a page of another site may not write here\n")
    return await handler(request)


@web.middleware
async def _contain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPException:
        raise
    except Exception as error:
        log_failure(error)
        raise web.HTTPInternalServerError from None


def log_failure(error: Exception) -> None:
    """Says where, but leaves out the error's text, which may name a subject."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    fields = {"error": type(error).__name__, "at": f"{place.filename}:{place.lineno}"}
    log.error("a request failed", extra=fields)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
