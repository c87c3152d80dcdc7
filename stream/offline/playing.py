"""Plays a recording through the engine, with the clock that a worker would have had."""

from collections.abc import Iterator
from itertools import chain, islice

import polars as pl

from vitalmend.stream.inputs.recording import Recording
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.messages import Output
from vitalmend.stream.time import FOREVER, NEVER


def play(engine: Engine, recording: Recording, until: int | None = None) -> Iterator[Output]:
    """With no arrival time and no `until` there is no clock, and every reading counts as fresh."""
    if until is None and not recording.readings["arrived"].count():
        return (engine.process(batch, None) for batch in recording.batches())
    return _with_clock(engine, recording, until)


def _with_clock(engine: Engine, recording: Recording, until: int | None) -> Iterator[Output]:
    # A reading that does not say when it arrived came on time.
    readings = recording.readings.with_columns(pl.col("arrived").fill_null(pl.col("time")))
    readings = readings.sort("arrived", maintain_order=True)
    arrivals = chain.from_iterable(Recording(readings).batches(recorded=False))
    clock = NEVER
    for count, now in readings["arrived"].dt.epoch("ms").rle().struct.unnest().iter_rows():
        if now > (FOREVER if until is None else until):
            break
        yield from _timers(engine, clock, now)
        yield engine.process(list(islice(arrivals, count)), now)
        clock = now
    yield from _timers(engine, clock, (clock if until is None else until) + 1)


def _timers(engine: Engine, clock: int, stop: int) -> Iterator[Output]:
    """Fire each timer that is due before `stop`, at its own time."""
    while (due := engine.next_timer()) is not None and (clock := max(due, clock)) < stop:
        yield engine.tick(clock)
        clock += 1
