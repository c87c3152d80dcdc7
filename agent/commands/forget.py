import asyncio
import time
from contextlib import suppress

import click

from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.logs import start_logging
from vitalmend.agent.settings.flags import with_settings
from vitalmend.agent.store.settings import StoreOrKafkaSettings
from vitalmend.stream.readings import MAX_SUBJECT_LENGTH


@click.command()
@click.argument("subject")
@click.option(
    "--wait",
    type=click.FloatRange(min=0),
    default=30,
    show_default=True,
    help="Seconds to wait for the running agent to do it. 0 only leaves the order.",
)
@with_settings(StoreOrKafkaSettings)
def command(settings: StoreOrKafkaSettings, subject: str, wait: float) -> None:
    """Erase a subject's history and settings, from a store or from the workers on Kafka.

    A store also loses the subject's messages. On Kafka, what is already on the readings and output
    topics stays until their retention ends.
    """
    if not 0 < len(subject) <= MAX_SUBJECT_LENGTH:
        raise click.BadParameter(f"1 to {MAX_SUBJECT_LENGTH} characters", param_hint="SUBJECT")
    start_logging()
    if store := settings.chosen_store():
        from vitalmend.agent.store.erasure import forget

        done = forget(store, subject, wait)
        late = f"`serve` has not finished in {wait:g} s. The order stays in the store until it has"
    else:
        done = asyncio.run(_forget_on_kafka(settings, subject, wait))
        late = (
            f"no worker of the group {settings.group} has got to the order in {wait:g} s. "
            "It stays on the topic, and is carried out when one does"
        )
    if done:
        click.echo("Forgotten.", err=True)
    elif wait:
        raise click.ClickException(late)


async def _forget_on_kafka(settings: KafkaSettings, subject: str, wait: float) -> bool:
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
