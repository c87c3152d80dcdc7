"""Alerts that stand open on the topic, and that nothing would end, since their state is lost."""

from collections.abc import Container, Mapping
from contextlib import suppress

import msgspec

from vitalmend.agent.kafka.outbox import home_partition
from vitalmend.agent.kafka.settings import KafkaSettings
from vitalmend.agent.kafka.subscriber import subscribe
from vitalmend.stream.messages import Alert
from vitalmend.stream.readings import position_of

DETAIL = "the agent has lost its record of this stream, and cannot say how the episode went on"

_decode = msgspec.json.Decoder(Alert).decode


async def endings_of_orphans(
    settings: KafkaSettings,
    counts: Mapping[str, int],
    number: int,
    start: int,
    restored: Container[tuple[str, str]],
) -> list[Alert]:
    """For the input partition `number`, which is about to be read from the offset `start`."""
    only = [number] if counts["alerts"] == counts["readings"] else None
    latest: dict[str, tuple[int, Alert | None]] = {}  # by id: the revision, and the alert if open
    async with subscribe(settings, ["alerts"], partitions=only) as topic:
        async for records in topic.backlog():
            for record in records:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):  # not one of ours
                    alert = _decode(record.value or b"")
                    ours = home_partition(alert.subject, counts["readings"]) == number
                    lost = ours and (alert.subject, alert.signal) not in restored
                    if lost and alert.revision >= latest.get(alert.id, (-1, None))[0]:
                        is_open = alert.state in ("started", "updated")
                        latest[alert.id] = alert.revision, alert if is_open else None
    # What later input caused is published again, and then goes on as usual.
    return [
        _ended(alert)
        for revision, alert in latest.values()
        if alert is not None and revision < position_of(start)
    ]


def _ended(alert: Alert) -> Alert:
    return msgspec.structs.replace(
        alert,
        state="ended",
        end=alert.as_of,
        end_reason="signal_lost",
        detail=DETAIL,
        revision=alert.revision + 1,
    )
