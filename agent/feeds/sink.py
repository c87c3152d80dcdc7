"""Where a feed puts its input: the store of `serve`, or Kafka."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol


class Payload(NamedTuple):
    """One message, in any form that the input topic takes."""

    value: bytes
    key: bytes | None  # the subject, in UTF-8


class Position(NamedTuple):
    """Changes to what a feed has saved. It is saved in rows, so that a poll writes little."""

    feed: str
    subject: str
    rows: Mapping[str, bytes | None]  # None deletes the row


class Sink(Protocol):
    async def position(self, feed: str, subject: str) -> dict[str, bytes]:
        """The rows that a feed has saved. None of them tells of input that is gone."""

    async def send(self, payloads: Sequence[Payload], position: Position | None = None) -> None:
        """Returns once both are durable. After an `OSError` the feed sends them again."""
