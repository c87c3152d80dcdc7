import asyncio
import json
import re
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import click

from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.logs import start_logging
from vitalmend.agent.settings.flags import with_settings
from vitalmend.agent.store.settings import StoreOrKafkaSettings
from vitalmend.stream.messages import TOPIC_TYPES

_TOPICS = (*TOPIC_TYPES, "readings", "subjects")
_POLL_S = 0.2
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


@click.command()
@click.argument("topic", default="traces")
@click.option("--subject", help="Print only the messages about this subject.")
@click.option("--new", is_flag=True, help="Skip what the topic already holds.")
@click.option("--once", is_flag=True, help="Stop at the topic's present end.")
@with_settings(StoreOrKafkaSettings)
def command(
    settings: StoreOrKafkaSettings, topic: str, subject: str | None, new: bool, once: bool
) -> None:
    """Print a topic's messages as JSON Lines, from its start, and follow it.

    TOPIC is traces (the default), alerts, burden, forecasts, embeddings or rejected. Kafka also
    has readings and subjects.
    """
    store = settings.chosen_store()
    topics = _TOPICS if store is None else tuple(TOPIC_TYPES)
    name = topic if topic in _TOPICS else topic.removeprefix(settings.topic_prefix)
    if name not in topics:
        raise click.BadParameter(f"choose from {', '.join(topics)}", param_hint="TOPIC")
    start_logging()
    with suppress(KeyboardInterrupt):
        if store is None:
            asyncio.run(_tail_kafka(settings, name, subject, new, once))
        else:
            _tail_store(store, name, subject, new, once)


def _tail_store(store: Path, name: str, subject: str | None, new: bool, once: bool) -> None:
    from vitalmend.agent.store.reader import Reader

    with closing(Reader(store)) as reader:
        after = reader.span()[1] if new else 0
        while True:
            _, newest = reader.span()
            for page in reader.pages([name], subject, after, newest):
                sys.stdout.writelines(_one_line(message.json) + "\n" for message in page)
            sys.stdout.flush()
            if once:
                return
            after = newest
            time.sleep(_POLL_S)


async def _tail_kafka(
    settings: KafkaSettings, name: str, subject: str | None, new: bool, once: bool
) -> None:
    from vitalmend.agent.kafka.subscriber import subscribe

    key = None if subject is None else subject.encode(errors="surrogateescape")
    async with subscribe(settings, [name], from_start=not new) as subscriber:
        ends = await subscriber.ends() if once else None
        while ends is None or not subscriber.reached(ends):
            for record in await subscriber.poll():
                if record.value and key in (None, record.key):
                    sys.stdout.write(_one_line(record.value) + "\n")
            sys.stdout.flush()


def _one_line(value: bytes) -> str:
    """The message, with JSON's escapes in place of whatever could steer a terminal."""
    text = value.decode(errors="replace")
    if _CONTROL_CHARACTERS.search(text) is None:
        return text
    try:
        return json.dumps(json.loads(text), separators=(",", ":"))
    except (ValueError, RecursionError):  # the input topic also takes HL7, and garbage
        return json.dumps(text)
