"""The calls of the engine, each with all that it gives to be published and stored."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from vitalmend.agent.host.records import Batch
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.live.snapshot import NewerFormatError, StateError
from vitalmend.stream.messages import TOPIC_TYPES, Message, Output, Rejected
from vitalmend.stream.readings import Arrival
from vitalmend.stream.subjects import SubjectSettings

log = logging.getLogger(__name__)

# Escaped again, a sender's long text could make a record that a broker would never take.
LONGEST_TEXT = 4096

# When a feed stops, every stream falls silent at once, and each may have to be stored whole.
_STREAMS_PER_TICK = 1000

# Parts arrivals into those that this engine takes, and those that belong to another.
Sorter = Callable[[list[Arrival]], tuple[list[Arrival], list[Arrival]]]


@dataclass
class Step:
    output: Output
    changes: dict[str, dict[str, bytes | None]]  # of state: each subject's parts; None deletes one
    batch: Batch | None = None  # the input that caused it
    strays: list[Arrival] = field(default_factory=list)  # what the batch held for other engines
    settings: Mapping[str, SubjectSettings | None] = field(default_factory=dict)  # newly applied
    forgotten: str | None = None  # the subject to erase

    def __bool__(self) -> bool:
        """Whether a sink has anything to do."""
        return bool(self.batch or self.changes or self.settings or self.forgotten or self.messages)

    @property
    def messages(self) -> dict[str, list[Message]]:
        """By the name of their topic."""
        return {name: some for name in TOPIC_TYPES if (some := getattr(self.output, name))}


def step_of(engine: Engine, outputs: Sequence[Output]) -> Step:
    """Joins what the engine has published since the last step to the changes of its state."""
    joined = Output()
    for name in TOPIC_TYPES:
        for output in outputs:
            getattr(joined, name).extend(getattr(output, name))
    for entry in joined.rejected:
        entry.detail = entry.detail[:LONGEST_TEXT]
        entry.payload = entry.payload and entry.payload[:LONGEST_TEXT]
    return Step(joined, engine.take_changes())


def process(engine: Engine, batch: Batch, now: int, sort_out: Sorter | None) -> Step:
    strays: list[Arrival] = []
    if sort_out is not None:
        batch.arrivals, strays = sort_out(batch.arrivals)
    step = step_of(engine, [engine.process(batch.arrivals, now), Output(rejected=batch.rejected)])
    step.batch, step.strays = batch, strays
    return step


def tick(engine: Engine, now: int) -> tuple[Step, bool]:
    """Also returns whether that was all the work that was due."""
    streams = engine.stream_count
    step = step_of(engine, [engine.tick(now, _STREAMS_PER_TICK)])
    work = len(step.output.alerts) + streams - engine.stream_count
    return step, work < _STREAMS_PER_TICK


def configure(engine: Engine, settings: Mapping[str, SubjectSettings | None]) -> Step:
    step = step_of(engine, [engine.configure(*change) for change in settings.items()])
    step.settings = settings
    return step


def reject(engine: Engine, rejected: list[Rejected]) -> Step:
    return step_of(engine, [Output(rejected=rejected)])


def forget(engine: Engine, subject: str) -> Step:
    step = step_of(engine, [engine.forget(subject)])
    step.forgotten = subject
    return step


def restore(engine: Engine, subjects: Iterable[tuple[str, Mapping[str, bytes]]]) -> Step:
    """Load subjects from their stored parts. Raises `NewerFormatError`."""
    outputs, damaged = [], 0
    for subject, parts in subjects:
        try:
            outputs.append(engine.restore(subject, parts))
        except NewerFormatError:
            raise
        except StateError:
            engine.release(subject)
            damaged += 1
    if damaged:
        log.error(
            "state is damaged: these subjects start again with no history",
            extra={"subjects": damaged},
        )
    return step_of(engine, outputs)
