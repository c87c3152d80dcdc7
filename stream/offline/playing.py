"""Plays a recording through the engine, with the clock that a worker would have had."""

from collections.abc import Iterable, Iterator
from itertools import chain

from vitalmend.stream.inputs.recording import Recording
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.messages import Output
from vitalmend.stream.readings import Arrival
from vitalmend.stream.time import NEVER, milliseconds


def play(engine: Engine, recording: Recording, until: int | None = None) -> Iterator[Output]:
    """With no arrival time and no `until` there is no clock, and every reading counts as fresh."""
    has_arrivals = recording.readings["arrived"].count() or recording.faults["arrived"].count()
    if until is None and not has_arrivals:
        return (engine.process(batch, None) for batch in recording.batches())
    return _with_clock(engine, recording, until)


def _with_clock(engine: Engine, recording: Recording, until: int | None) -> Iterator[Output]:
    clock = NEVER
    for now, arrivals in _by_arrival(chain.from_iterable(recording.batches(recorded=False))):
        if until is not None and now > until:
            break
        yield from _timers(engine, clock, now)
        yield engine.process(arrivals, now)
        clock = now
    yield from _timers(engine, clock, (clock if until is None else until) + 1)


def _by_arrival(arrivals: Iterable[Arrival]) -> Iterator[tuple[int, list[Arrival]]]:
    """One that does not say when it arrived came at its own time, or with the one before it."""
    clock = NEVER
    together: list[Arrival] = []
    for arrival in arrivals:
        when = arrival.reading.arrived or arrival.reading.time
        if when is not None and (now := milliseconds(when)) > clock:
            if together and clock != NEVER:
                yield clock, together
                together = []
            clock = now
        together.append(arrival)
    if clock != NEVER:
        yield clock, together


def _timers(engine: Engine, clock: int, stop: int) -> Iterator[Output]:
    """Fire each timer that is due before `stop`, at its own time."""
    while (due := engine.next_timer()) is not None and (clock := max(due, clock)) < stop:
        yield engine.tick(clock)
        clock += 1
