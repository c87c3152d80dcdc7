"""The wall clock, which the engine is told and never reads."""

from time import time_ns


def clock_ms() -> int:
    return time_ns() // 1_000_000
