import asyncio

import click

from vitalmend.agent.logs import start_logging
from vitalmend.agent.serve.settings import ServeSettings
from vitalmend.agent.settings.flags import with_settings


@click.command()
@with_settings(ServeSettings)
def command(settings: ServeSettings) -> None:
    """Run the whole agent in one process, with no Kafka. It keeps everything in --store DIR.

    Readings come from the feeds that you name, and over HTTP. SIGTERM or Ctrl-C stops it.
    """
    if settings.store is None:
        raise click.UsageError("say where to keep the data: --store DIR")
    start_logging(settings.log_level, settings.log_format)
    from vitalmend.agent.serve.app import serve

    asyncio.run(serve(settings, settings.store))
