import asyncio

import click

from vitalmend.agent.logs import start_logging
from vitalmend.agent.notify.recipients import NOTIFY_VARIABLE
from vitalmend.agent.notify.settings import KafkaNotifySettings
from vitalmend.agent.settings.flags import with_settings
from vitalmend.agent.tasks import run_until_stopped


@click.command()
@click.option("--test", is_flag=True, help="Send each URL a test message, and exit.")
@with_settings(KafkaNotifySettings)
def command(settings: KafkaNotifySettings, test: bool) -> None:
    """Send the alerts on Kafka to people. `serve` does this itself.

    Put Apprise URLs, such as ntfy://a-secret-topic, in VITALMEND_NOTIFY.
    """
    start_logging(settings.log_level, settings.log_format)
    if not settings.recipients():
        raise click.ClickException(
            f"put Apprise URLs, such as ntfy://a-secret-topic, in {NOTIFY_VARIABLE}"
        )
    if test:
        asyncio.run(_send_test(settings))
    else:
        from vitalmend.agent.notify.on_kafka import notify_from_kafka

        run_until_stopped(notify_from_kafka(settings))


async def _send_test(settings: KafkaNotifySettings) -> None:
    from vitalmend.agent.notify.service import Notifications

    results = await Notifications(settings, {}, lambda: None).send_test()
    for recipient, problem in results:
        click.echo(f"{recipient.name}: {f'failed ({problem})' if problem else 'sent'}")
    if any(problem for _, problem in results):
        raise click.ClickException("not every test message was sent")
