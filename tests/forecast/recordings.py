"""Made-up glucose, and short ways to ask about it."""

import numpy as np

from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import Trace, after_readings
from vitalmend.stream.offline.series import Series

MIDNIGHT = 20_000 * DAY_MS
FALL = [140, 128, 115, 101, 88, 74]


def trace_of(levels, cadence=5):
    times = MIDNIGHT + np.arange(len(levels)) * cadence * MINUTE_MS
    return Trace(times, np.array(levels, np.float32), np.zeros(len(times), np.int16))


def wandering(person, days=2.0, cadence=5):
    """Swings of a few hours about a level of the person's own, some of them lows."""
    random = np.random.default_rng(person)
    minutes = np.arange(0, days * 1440, cadence)
    periods, phases = random.uniform(150, 900, (12, 1)), random.uniform(0, 7, (12, 1))
    swings = np.sin(2 * np.pi * minutes / periods + phases).sum(axis=0) / 6**0.5
    levels = random.uniform(115, 150) * np.exp(0.33 * swings) + random.normal(0, 2, len(minutes))
    return trace_of(levels.round().clip(40, 400), cadence)


def kept(trace, which):
    return Trace(*(column[which] for column in trace))


def series_of(trace, cadence=5, subject="ann", unit="mg/dL"):
    kinds, cadences = (np.full(len(trace.times), each, np.uint8) for each in (0, cadence))
    times, levels, offsets = trace
    return Series(subject, "glucose", unit, times, levels, kinds, cadences, offsets)


def at_the_end(forecaster, trace, threshold=70):
    return forecaster.forecast(after_readings(trace, np.array([len(trace.times) - 1]), threshold))


def at_each(forecaster, trace, threshold=70):
    return forecaster.forecast(after_readings(trace, np.arange(len(trace.times)), threshold))
