"""Starts the feeds that the settings ask for. A feed's libraries load only if it is used."""

import asyncio
from collections import Counter
from collections.abc import Coroutine
from functools import partial
from typing import Any, Protocol

import aiohttp
from yarl import URL

from vitalmend.agent.feeds.nightscout import Nightscout
from vitalmend.agent.feeds.nightscout_site import Site, address_of, is_loopback
from vitalmend.agent.feeds.polling import Poller, Source, follow
from vitalmend.agent.feeds.settings import (
    DexcomSettings,
    FeedSettings,
    MllpSettings,
    NightscoutSettings,
)
from vitalmend.agent.feeds.sink import Sink
from vitalmend.agent.tasks import run_together
from vitalmend.models.durations import DAY_MS
from vitalmend.stream.inputs.decoding import Decoder
from vitalmend.stream.messages import Severity
from vitalmend.stream.readings import MAX_SUBJECT_LENGTH, InputError

Followed = tuple[Source, str]  # a source and its subject


class Alarm(Protocol):
    def __call__(self, name: str, text: str | None, subject: str, severity: Severity) -> None:
        """Raise trouble with a subject's feed, or with no text end it."""


async def run_feeds(settings: FeedSettings, sink: Sink, alarm: Alarm) -> None:
    """Runs until cancelled. One feed's failure raises an alarm, and stops no other."""
    async with aiohttp.ClientSession() as session:
        followed = nightscout_sources(settings, session) + dexcom_sources(settings)
        turn = asyncio.Lock()
        jobs = [] if settings.mllp_port is None else [mllp_listener(settings, sink)]
        jobs += [
            follow(
                Poller(source, subject, sink, turn),
                settings.interval_s,
                number=number,
                outlasts_refusal=True,
                alarm=partial(alarm, f"feed {number}", subject=subject, severity="warning"),
            )
            for number, (source, subject) in enumerate(followed, 1)
        ]
        await run_together([*jobs, asyncio.Event().wait()])


def nightscout_sources(
    settings: NightscoutSettings, session: aiohttp.ClientSession
) -> list[Followed]:
    followed: list[Followed] = []
    for account in settings.nightscout_accounts():
        address = address_of(account.address, account.secret, settings.allow_http)
        source = Nightscout(Site(address, session), round(settings.history_days * DAY_MS))
        followed.append((source, account.subject or address.name[:MAX_SUBJECT_LENGTH]))
    return _one_person_each(followed)


def dexcom_sources(settings: DexcomSettings) -> list[Followed]:
    if not (accounts := settings.dexcom_accounts()):
        return []
    from vitalmend.agent.feeds.dexcom import DexcomShare

    if settings.dexcom_url:
        _check_share_url(settings.dexcom_url, settings.allow_http)
    share = partial(DexcomShare, region=settings.dexcom_region, url=settings.dexcom_url)
    return _one_person_each(
        [
            (share(one.address, one.secret or ""), one.subject or one.address[:MAX_SUBJECT_LENGTH])
            for one in accounts
        ]
    )


def mllp_listener(settings: MllpSettings, sink: Sink) -> Coroutine[Any, Any, None]:
    """Takes its port at the call."""
    from vitalmend.agent.feeds.mllp import STANDARD_PORT, Listener, listen_on

    port = STANDARD_PORT if settings.mllp_port is None else settings.mllp_port
    listener = Listener(sink, Decoder(settings.zone), settings.mllp_senders)
    return listener.serve(listen_on(settings.mllp_bind, port))


def _check_share_url(text: str, allow_http: bool) -> None:
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("--dexcom-url must look like https://host/ShareWebServices/Services/")
    if url.scheme == "http" and not (allow_http or is_loopback(url.host)):
        raise InputError("http would show the password to the network: use https, or --allow-http")


def _one_person_each(followed: list[Followed]) -> list[Followed]:
    """A line that was copied and not changed would leave someone unwatched."""
    for what, names in (
        ("address", [source.name for source, _ in followed]),
        ("subject", [subject for _, subject in followed]),
    ):
        if any(count > 1 for count in Counter(names).values()):
            raise InputError(f"two feeds of one kind have the same {what}")
    return followed
