"""Reads a Nightscout site's entries through its API v1."""

import ipaddress
import math
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from vitalmend.agent.feeds.polling import SourceError
from vitalmend.stream.readings import InputError

PAGE_SIZE = 1000
REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=60)
MAX_RESPONSE_BYTES = 16 * 1024 * 1024
TOKEN_VARIABLE = "VITALMEND_NIGHTSCOUT_TOKEN"

Entry = dict[str, Any]


class SiteError(SourceError):
    def __str__(self) -> str:
        return f"Nightscout: {self.args[0]}"


@dataclass(frozen=True)
class Address:
    root: URL
    token: str | None = field(repr=False)

    @property
    def name(self) -> str:
        return (self.root.host_port_subcomponent or "") + self.root.path.rstrip("/")


def address_of(text: str, token: str | None, allow_http: bool) -> Address:
    """Takes the site's URL as people copy it: with no scheme, an API path or `?token=`."""
    try:
        url = URL(text.strip() if "://" in text else f"https://{text.strip()}")
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("the URL must look like https://name.example.org")
    if url.user or url.password or "secret" in url.query:
        raise InputError(
            "the URL holds the site's API secret, which can also write: "
            f"put a token with the role `readable` in {TOKEN_VARIABLE}"
        )
    token = (token or url.query.get("token", "")).strip() or None
    if token and url.scheme == "http" and not (allow_http or is_loopback(url.host)):
        raise InputError("http would show the token to the network: use https, or --allow-http")
    return Address(url.with_path(url.path.partition("/api/v")[0].rstrip("/")), token)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def date_of(entry: Entry) -> float:
    """Milliseconds since 1970. Some uploaders write fractions."""
    return float(entry["date"])


class Site:
    def __init__(self, address: Address, session: aiohttp.ClientSession) -> None:
        self.name = address.name
        self._address = address
        self._session = session

    async def newest_date(self, until_ms: int) -> float | None:
        return max(map(date_of, await self._page(1, until_ms, count=1)), default=None)

    async def entries_since(self, since_ms: int) -> list[Entry]:
        """In no order, and with repeats where the pages meet."""
        entries: list[Entry] = []
        until_ms: int | None = None
        while page := await self._page(since_ms, until_ms, PAGE_SIZE):
            entries += page
            # The next page starts at this one's last date, which more entries may share.
            oldest = math.ceil(min(map(date_of, page)))
            if until_ms is None or oldest < until_ms:
                until_ms = oldest
            elif oldest == until_ms and len(page) >= PAGE_SIZE:
                until_ms -= 1
            else:
                break
        return entries

    async def _page(self, since_ms: int, until_ms: int | None, count: int) -> list[Entry]:
        """Newest first. Without `count` a site gives ten, and without a date only four days."""
        query = {
            "count": count,
            "find[date][$gte]": since_ms,
            "find[date][$lte]": until_ms,
            "token": self._address.token,
        }
        url = self._address.root / "api/v1/entries.json"
        body = await self._get(url.with_query({k: v for k, v in query.items() if v is not None}))
        try:
            entries = msgspec.json.decode(body, type=list[Entry])
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise SiteError("the answer is not a list of entries: check the URL") from None
        # The query can match only numeric dates.
        return [
            e for e in entries if isinstance(e.get("date"), int | float) and abs(e["date"]) < 1e18
        ]

    async def _get(self, url: URL) -> bytes:
        body = bytearray()
        try:
            # A redirect could carry the token to another host.
            async with self._session.get(
                url, allow_redirects=False, timeout=REQUEST_TIMEOUT
            ) as response:
                _check(response)
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MAX_RESPONSE_BYTES:
                        raise SiteError(f"the answer is over {MAX_RESPONSE_BYTES} bytes")
        except aiohttp.ClientConnectorError as error:
            raise SiteError(f"cannot connect ({error.os_error})") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise SiteError(f"the request failed ({type(error).__name__})") from None
        return bytes(body)


def _check(response: aiohttp.ClientResponse) -> None:
    status = response.status
    if status == 200:
        return
    if status in (408, 429) or status >= 500:
        wait = response.headers.get("Retry-After", "")
        raise SiteError(f"HTTP {status}", retry_after_s=float(wait) if wait.isdecimal() else 0)
    if status in (401, 403):
        advice = f"set {TOKEN_VARIABLE} to a token with the role `readable`"
    elif status < 400:
        advice = "give the address that the site redirects to"
    else:
        advice = "check the URL"
    raise SiteError(f"HTTP {status}: {advice}", is_refusal=True)
