import signal
import threading

import click

from vitalmend.agent.kafka.settings import TopicSettings
from vitalmend.agent.settings.flags import with_settings


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    default=9092,
    show_default=True,
    help="The port on 127.0.0.1. 0 takes a free one.",
)
@with_settings(TopicSettings)
def command(settings: TopicSettings, port: int) -> None:
    """Run the embedded Kafka broker, for development and tests.

    Prints its address once the topics are ready. It keeps only the last 5 MiB of each partition,
    in memory, so it is no place for real data.
    """
    from vitalmend.agent.kafka.embedded import EmbeddedBroker

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with EmbeddedBroker(settings, port) as broker:
        click.echo(broker.address)
        click.echo("The embedded broker is ready. Ctrl-C stops it and drops its records.", err=True)
        while not stop.wait(0.5):  # a signal that lands on another thread does not end the wait
            pass
