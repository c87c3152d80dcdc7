import asyncio
import signal
from contextlib import suppress
from pathlib import Path

import click
from pydantic import Field, SecretStr

from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.logs import LogSettings, start_logging
from vitalmend.agent.settings.flags import with_settings
from vitalmend.stream.readings import MAX_SUBJECT_LENGTH

_DAY_MS = 86_400_000
_REQUEST_TIMEOUT_S = 60


class NightscoutSettings(KafkaSettings, LogSettings):
    subject: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_SUBJECT_LENGTH,
        description="Whose readings these are. The site's host name, if left out.",
    )
    interval_s: float = Field(60, gt=0, le=3600, description="Seconds between polls.")
    history_days: float = Field(
        7,
        gt=0,
        le=90,
        description="Days before the newest entry to fetch, and to watch for backfill.",
    )
    state_file: Path | None = Field(
        None, description="Remembers what was published, so that a restart does not repeat it."
    )
    allow_http: bool = Field(False, description="Send the token to another machine without TLS.")
    nightscout_token: SecretStr | None = Field(None, description="An access token that can read.")


@click.group()
def command() -> None:
    """Follow a live source onto the input topic."""


@command.command()
@click.argument("url")
@click.option("--once", is_flag=True, help="Publish what the site has now, and exit.")
@with_settings(NightscoutSettings)
def nightscout(settings: NightscoutSettings, url: str, once: bool) -> None:
    """Follow a Nightscout site's glucose entries.

    Put an access token with the role `readable` in VITALMEND_NIGHTSCOUT_TOKEN.
    """
    start_logging(settings.log_level, settings.log_format)
    with suppress(asyncio.CancelledError, KeyboardInterrupt):
        asyncio.run(_follow(settings, url, once))


async def _follow(settings: NightscoutSettings, url: str, once: bool) -> None:
    import aiohttp

    from vitalmend.agent.feeds.nightscout import Follower, follow, load_progress
    from vitalmend.agent.feeds.nightscout_site import Site, address_of
    from vitalmend.agent.kafka.sender import ReadingSender

    token = settings.nightscout_token
    address = address_of(url, token.get_secret_value() if token else None, settings.allow_http)
    subject = settings.subject or address.name[:MAX_SUBJECT_LENGTH]
    feed = f"{address.name} as {subject} to {settings.topic('readings')}"
    progress = load_progress(feed, settings.state_file)
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    timeout = aiohttp.ClientTimeout(total=_REQUEST_TIMEOUT_S)
    async with ReadingSender(settings) as sender, aiohttp.ClientSession(timeout=timeout) as session:
        span_ms = round(settings.history_days * _DAY_MS)
        follower = Follower(Site(address, session), sender.send, subject, span_ms, progress)
        await follow(follower, settings.interval_s, settings.state_file, once)
