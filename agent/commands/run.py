import asyncio
import gc

import click

from vitalmend.agent.logs import start_logging
from vitalmend.agent.settings.flags import with_settings
from vitalmend.agent.worker.settings import RunSettings


@click.command()
@with_settings(RunSettings)
def command(settings: RunSettings) -> None:
    """Run the agent on your Kafka. More copies share the partitions.

    SIGTERM or Ctrl-C finishes the batch in hand and commits.
    """
    start_logging(settings.log_level, settings.log_format)
    asyncio.run(_run(settings))


async def _run(settings: RunSettings) -> None:
    from vitalmend.agent.kafka.topics import ensure_topics
    from vitalmend.agent.worker.app import create_app, running, until_stopped

    await ensure_topics(settings)  # a missing broker is an error now, and only an outage later
    app = create_app(settings, settings)
    gc.freeze()  # all that is loaded by now stays, so no collection need search it
    async with running(app):
        await until_stopped(app)
