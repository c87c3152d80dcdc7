import asyncio
import time
from contextlib import suppress

import click

from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.logs import start_logging
from vitalmend.agent.settings.flags import with_settings
from vitalmend.stream.readings import MAX_SUBJECT_LENGTH


@click.command()
@click.argument("subject")
@click.option(
    "--wait",
    type=click.FloatRange(min=0),
    default=30,
    show_default=True,
    help="Seconds to wait for a worker to do it. 0 only leaves the order.",
)
@with_settings(KafkaSettings)
def command(settings: KafkaSettings, subject: str, wait: float) -> None:
    """Drop a subject's history and settings from the workers and from their topics.

    What is already on the readings and output topics stays until their retention ends.
    """
    if not 0 < len(subject) <= MAX_SUBJECT_LENGTH:
        raise click.BadParameter(f"1 to {MAX_SUBJECT_LENGTH} characters", param_hint="SUBJECT")
    start_logging()
    if asyncio.run(_forget(settings, subject, wait)):
        click.echo("Forgotten.", err=True)
    elif wait:
        raise click.ClickException(
            f"no worker of the group {settings.group} has got to the order in {wait:g} s. "
            "It stays on the topic, and is carried out when one does"
        )


async def _forget(settings: KafkaSettings, subject: str, wait: float) -> bool:
    from vitalmend.agent.kafka.progress import watch_progress
    from vitalmend.agent.kafka.sender import ReadingSender
    from vitalmend.agent.kafka.subjects import erase_settings
    from vitalmend.agent.kafka.topics import existing_topics

    deadline = time.monotonic() + wait
    await existing_topics(settings, ["readings", "subjects"])
    async with ReadingSender(settings) as sender, watch_progress(settings) as progress:
        # A reading that is still to be forwarded would land behind the order, and outlive it.
        ends = await progress.ends(settings.topic("readings"), sender.partitions)
        with suppress(TimeoutError):
            await asyncio.wait_for(progress.reach(ends), wait / 2)
        order = await sender.forget(subject)
        await erase_settings(settings, subject)
        try:
            await asyncio.wait_for(progress.reach(order), max(deadline - time.monotonic(), 0))
        except TimeoutError:
            return False
    return True
