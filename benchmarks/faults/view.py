"""What a subscriber holds, and how it differs from what an undisturbed engine gives."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from aiokafka import ConsumerRecord

from vitalmend.agent.settings.engine import EngineSettings
from vitalmend.stream.messages import TOPIC_TYPES
from vitalmend.stream.readings import Arrival, Reading, position_of

_IDENTITY = {"alerts": ("id",), "rejected": ("origin", "offset")}
_USUAL_IDENTITY = ("subject", "signal", "time")
_MEASURED = ("measured", "below_range", "above_range")
# These depend on when a reading is processed, which a fault rightly changes.
_TIMED_KINDS = ("no_data", "feed_late")
_TIMED_FIELDS = ("live", "paged_at")

Message = dict[str, Any]


class View:
    """The highest revision of each point, episode and so on, and every live alert."""

    def __init__(self) -> None:
        self.latest: dict[tuple[Any, ...], Message] = {}
        self.live: set[tuple[str, str]] = set()  # subject and kind
        self.measured: set[tuple[str, str, str]] = set()
        self.repeats = self.conflicts = 0

    def add(self, name: str, payloads: Iterable[bytes]) -> None:
        for message in map(json.loads, payloads):
            if message.get("live"):
                self.live.add((message["subject"], message["kind"]))
            if message.get("status") in _MEASURED:
                self.measured.add((message["subject"], message["signal"], message["time"]))
            if message["subject"].startswith("sim-") and message.get("kind") not in _TIMED_KINDS:
                self._keep(name, {k: v for k, v in message.items() if k not in _TIMED_FIELDS})

    def _keep(self, name: str, message: Message) -> None:
        key = name, *map(message.get, _IDENTITY.get(name, _USUAL_IDENTITY))
        held = self.latest.get(key)
        if held is None or held.get("revision", 0) < message.get("revision", 0):
            self.latest[key] = message
            return
        self.repeats += 1
        if held.get("revision") == message.get("revision") and not _same(held, message):
            self.conflicts += 1

    def lost(self, readings: Iterable[Reading]) -> int:
        sent = {(r.subject, r.signal, msgspec.to_builtins(r.time)) for r in readings}
        return len(sent - self.measured)

    def compare(self, expected: "View") -> tuple[Counter[str], list[tuple[Any, Any]]]:
        """The counts, and a few pairs of messages that differ."""
        held, wanted = self.latest, expected.latest
        pairs = [(wanted.get(key), held.get(key)) for key in wanted.keys() | held.keys()]
        unlike = [pair for pair in pairs if not _same(*pair)]
        counts = Counter(
            missing=sum(found is None for _, found in unlike),
            extra=sum(message is None for message, _ in unlike),
            different=sum(None not in pair for pair in unlike),
            same_revision_other_content=self.conflicts,
            repeated_messages=self.repeats,
        )
        counts.update(f"expected_{key[0]}" for key in wanted)
        return counts, unlike[:3]


def _same(one: Any, other: Any) -> bool:
    """Equal, but for the last digit of a model's output, which depends on the batch."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=2e-3, abs_tol=0.011)
    return bool(one == other)


def undisturbed(records: Sequence[ConsumerRecord], now: int) -> View:
    decode = msgspec.json.Decoder(Reading).decode
    arrivals = [
        Arrival(decode(r.value), position_of(r.offset), f"{r.topic}/{r.partition}", r.offset)
        for r in records
    ]
    output, view = EngineSettings().build_engine().process(arrivals, now), View()
    for name in TOPIC_TYPES:
        view.add(name, map(msgspec.json.encode, getattr(output, name)))
    return view
