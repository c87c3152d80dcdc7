"""Memory and cost of the engine alone, at a given number of streams. Run it in a new process."""

import time
from itertools import islice

import psutil

from benchmarks.speed.peers.logic import new_engine
from benchmarks.speed.workload import Workload, as_arrivals
from vitalmend.agent.host.clock import clock_ms

_BATCH = 1000
_WARM_ROUNDS = 13  # until every stream has had its hour, and holds its cache of days
_TIMED_READINGS = 96_000


def measure(workload: Workload, streams: int) -> tuple[float, int]:
    """CPU microseconds per reading, state included, and the resident bytes at the end."""
    engine = new_engine()
    workload.seed(engine, streams)
    rounds = workload.rounds(streams, _WARM_ROUNDS + max(_TIMED_READINGS // streams, 3))
    played = 0

    def play(readings: list) -> float:
        nonlocal played
        seconds = 0.0
        for start in range(0, len(readings), _BATCH):
            arrivals = as_arrivals(readings[start : start + _BATCH], played + start)
            started = time.process_time()
            engine.process(arrivals, clock_ms())
            engine.take_changes()
            seconds += time.process_time() - started
        played += len(readings)
        return seconds

    sum(map(play, islice(rounds, _WARM_ROUNDS)))
    warm = played
    seconds = sum(map(play, rounds))
    if engine.counters.model_failures:
        raise RuntimeError("a model failed")
    return seconds / (played - warm) * 1e6, psutil.Process().memory_info().rss
