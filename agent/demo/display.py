"""What the demo's subscriber prints: a line per event, and counts at the end."""

import time
from collections import Counter
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import groupby

import click
import msgspec
from aiokafka import ConsumerRecord

from vitalmend.agent.kafka.settings import TopicSettings
from vitalmend.stream.messages import TOPIC_TYPES, Alert, Embedding, Message, Rejected, TracePoint
from vitalmend.stream.text import printable

_LINES_PER_SECOND = 4  # of each kind; an alert that is live is always shown
_SEVERITY_COLOURS = {"info": "blue", "warning": "yellow", "urgent": "red"}
_COUNTED_BY = {"traces": "status", "alerts": "kind", "rejected": "reason"}


class Display:
    def __init__(self, topics: TopicSettings, *, show_events: bool) -> None:
        self.received = 0
        self._counts: dict[str, Counter[str]] = {name: Counter() for name in TOPIC_TYPES}
        self._topics = {
            topics.topic(name): (name, msgspec.json.Decoder(kind).decode)
            for name, kind in TOPIC_TYPES.items()
        }
        self._show_events = show_events
        self._second = 0
        self._shown: Counter[str] = Counter()

    def receive(self, records: Iterable[ConsumerRecord]) -> None:
        messages: list[Message] = []
        for record in records:
            name, decode = self._topics[record.topic]
            messages.append(message := decode(record.value))
            self._counts[name][getattr(message, _COUNTED_BY.get(name, ""), "")] += 1
        self.received += len(messages)
        if self._show_events:
            self._show(messages)

    def summary(self, readings: int) -> str:
        rows = [("readings", readings)]
        for name, counts in self._counts.items():
            rows.append((name, counts.total()))
            rows += [(f"  {kind}", count) for kind, count in sorted(counts.items()) if kind]
        return "\n".join(f"{label:24}{count:>10}" for label, count in rows)

    def _show(self, messages: list[Message]) -> None:
        if self._second != (second := int(time.monotonic())):
            self._second, self._shown = second, Counter()
        for gap, group in groupby(messages, _gap_of):
            if gap is not None:
                self._show_fill([point for point in group if isinstance(point, TracePoint)])
                continue
            for message in group:
                if isinstance(message, Alert):
                    self._show_alert(message)
                elif isinstance(message, Embedding):
                    self._show_embedding(message)
                elif isinstance(message, Rejected) and self._has_room("rejected"):
                    text = printable(f"{message.reason}: {message.detail}")
                    _line("", message.subject or "", "rejected", text, "magenta")
                elif isinstance(message, TracePoint) and message.status == "missing":
                    self._show_missing(message)

    def _has_room(self, kind: str) -> bool:
        self._shown[kind] += 1
        return self._shown[kind] <= _LINES_PER_SECOND

    def _show_fill(self, points: list[TracePoint]) -> None:
        if self._has_room("fill"):
            middle = points[len(points) // 2]
            text = (
                f"{middle.signal}, a gap of {middle.gap_minutes or 0:.0f} min: at its middle "
                f"{middle.value:.4g} {middle.unit} (90% within {middle.lower:.4g} to "
                f"{middle.upper:.4g})"
            )
            _line(_local(middle.time, middle), middle.subject, "fill", text, "cyan")

    def _show_missing(self, point: TracePoint) -> None:
        if self._has_room("missing"):
            text = f"{point.signal}: a gap that is left unfilled"
            _line(_local(point.time, point), point.subject, "missing", text, "bright_black")

    def _show_alert(self, alert: Alert) -> None:
        if alert.state == "updated" or not (alert.live or self._has_room("alert")):
            return
        text = f"{alert.kind} {alert.state} ({alert.severity}{', live' if alert.live else ''})"
        if alert.extreme is not None:
            text += (
                f": {alert.signal} to {alert.extreme:g} {alert.unit}, "
                f"{alert.measured_minutes:.0f} min measured and {alert.filled_minutes:.0f} filled"
            )
        else:
            text += f": {alert.signal}"
        colour = _SEVERITY_COLOURS[alert.severity] if alert.state == "started" else "green"
        _line(_local(alert.as_of, alert), alert.subject, "alert", text, colour)

    def _show_embedding(self, embedding: Embedding) -> None:
        if self._has_room("embedding"):
            start = ", ".join(f"{number:+.2f}" for number in embedding.vector[:3])
            text = f"[{start}, ...] from {embedding.days} days, {embedding.coverage:.0%} covered"
            _line(_local(embedding.time, embedding), embedding.subject, "embedding", text, "white")


def _gap_of(message: Message) -> tuple[str, str, int] | None:
    """The same for the points that one gap's closing reading first published."""
    if isinstance(message, TracePoint) and message.status == "filled" and not message.final:
        return message.subject, message.signal, message.revision
    return None


def _local(moment: datetime, message: TracePoint | Alert | Embedding) -> str:
    return f"{moment + timedelta(minutes=message.utc_offset_minutes):%b %d %H:%M}"


def _line(when: str, subject: str, kind: str, text: str, colour: str) -> None:
    label = click.style(f"{kind:9}", fg=colour, bold=True)
    click.echo(f"{when:12}  {printable(subject):10}  {label}  {text}")
