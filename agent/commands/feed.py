import asyncio
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from pydantic import Field

from vitalmend.agent.feeds.settings import DexcomSettings, MllpSettings, NightscoutSettings
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.logs import LogSettings, start_logging
from vitalmend.agent.settings.flags import with_settings
from vitalmend.agent.tasks import run_together, run_until_stopped

if TYPE_CHECKING:
    from vitalmend.agent.feeds.run import Followed


class OntoKafka(KafkaSettings, LogSettings):
    state_file: Path | None = Field(
        None, description="Remembers what was published, so that a restart does not repeat it."
    )


class NightscoutFeed(OntoKafka, NightscoutSettings):
    pass


class DexcomFeed(OntoKafka, DexcomSettings):
    pass


class MllpFeed(KafkaSettings, LogSettings, MllpSettings):
    pass


once_option = click.option("--once", is_flag=True, help="Publish what is there now, and exit.")


@click.group()
def command() -> None:
    """Follow a live source onto the input topic."""


@command.command()
@click.argument("urls", nargs=-1, metavar="[SUBJECT=]URL...")
@once_option
@with_settings(NightscoutFeed)
def nightscout(settings: NightscoutFeed, urls: tuple[str, ...], once: bool) -> None:
    """Follow the glucose entries of one or more Nightscout sites.

    Put an access token with the role `readable` in VITALMEND_NIGHTSCOUT_TOKEN.
    """
    settings.nightscout = list(urls) or settings.nightscout
    if not settings.nightscout:
        raise click.UsageError("give a site's URL")

    async def follow_sites() -> None:
        import aiohttp

        from vitalmend.agent.feeds.run import nightscout_sources

        async with aiohttp.ClientSession() as session:
            await _poll(settings, nightscout_sources(settings, session), once)

    _run(settings, follow_sites())


@command.command()
@click.argument("usernames", nargs=-1, metavar="[SUBJECT=]USERNAME...")
@once_option
@with_settings(DexcomFeed)
def dexcom(settings: DexcomFeed, usernames: tuple[str, ...], once: bool) -> None:
    """Follow one or more Dexcom Share accounts.

    Put the password in VITALMEND_DEXCOM_PASSWORD.
    """
    from vitalmend.agent.feeds.run import dexcom_sources

    settings.dexcom = list(usernames) or settings.dexcom
    if not settings.dexcom:
        raise click.UsageError("give the username of the person who wears the sensor")
    _run(settings, _poll(settings, dexcom_sources(settings), once))


@command.command()
@with_settings(MllpFeed)
def mllp(settings: MllpFeed) -> None:
    """Take HL7 v2 messages over MLLP, and acknowledge each once Kafka has it."""
    from vitalmend.agent.feeds.kafka_sink import open_kafka_sink
    from vitalmend.agent.feeds.run import mllp_listener

    async def listen() -> None:
        async with open_kafka_sink(settings) as sink:
            await mllp_listener(settings, sink)

    _run(settings, listen())


async def _poll(
    settings: NightscoutFeed | DexcomFeed, followed: list["Followed"], once: bool
) -> None:
    from vitalmend.agent.feeds.kafka_sink import open_kafka_sink
    from vitalmend.agent.feeds.polling import Poller, follow

    feeds = [(source.name, subject) for source, subject in followed]
    async with open_kafka_sink(settings, settings.state_file, feeds) as sink:
        # One person's wrong token must not end everyone's feed.
        outlasts_refusal = len(followed) > 1 and not once
        jobs = [
            follow(
                Poller(source, subject, sink),
                settings.interval_s,
                number=number,
                once=once,
                outlasts_refusal=outlasts_refusal,
            )
            for number, (source, subject) in enumerate(followed, 1)
        ]
        if not once:
            await run_together(jobs)
            return
        for result in await asyncio.gather(*jobs, return_exceptions=True):
            if isinstance(result, BaseException):
                raise result


def _run(settings: LogSettings, job: Coroutine[Any, Any, None]) -> None:
    start_logging(settings.log_level, settings.log_format)
    run_until_stopped(job)
