"""Turns the messages of the input topic into readings."""

from zoneinfo import ZoneInfo

import msgspec

from stream.readings import Reading, UnusableError

_decode_reading = msgspec.json.Decoder(Reading).decode


class Decoder:
    def __init__(self, zone: ZoneInfo | None = None) -> None:
        self._zone = zone

    def decode(self, payload: bytes | None, key: bytes | None) -> list[Reading | UnusableError]:
        """One entry per reading in the message. Never raises."""
        try:
            return [_decode_reading(payload or b"")]
        except (ValueError, RecursionError):
            return [UnusableError("malformed", "the message is not a reading")]


def safe_payload(payload: bytes | None) -> str | None:
    """What may be copied from a rejected message to the `rejected` topic."""
    return None
