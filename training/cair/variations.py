"""Varies a training track, so that a model meets the devices and wards that the data lack."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.interpolate import CubicSpline
from scipy.signal import lfilter

from vitalmend.models.cair.layout import Flags
from vitalmend.models.durations import MINUTE_MS
from vitalmend.models.queries import Trace
from vitalmend.stream.signals import SIGNALS
from vitalmend.training.cair.tracks import FEWEST_READINGS, Track, select

# How often each cadence is drawn. Streams learn 1, 5 and 15 minutes, and may declare the others.
_GLUCOSE_CADENCES = {1: 2, 2: 0.5, 3: 0.5, 5: 88, 10: 1.5, 15: 6, 30: 1, 60: 0.5}
_MONITOR_CADENCES = {1: 35, 2: 2, 3: 2, 5: 41, 10: 2, 15: 15, 30: 2, 60: 1}
_WIDE_SWINGS, _CALM_LEVEL, _LOWEST_REPORTED = 30, 95, 39  # mg/dL
_SILENT_MONITOR, _SILENT_LINE = 0.12, 0.55  # how often each drops out along with the signal


@dataclass(frozen=True)
class _Feeds:
    """How the feeds of one signal differ from the public recordings of it."""

    alone: float = 0.2  # the share that come with no other signal
    rounded: float = 0.0  # the share that come in whole numbers
    screened: tuple[float, float] | None = None  # a third have nothing outside this range
    same_line: tuple[str, ...] = ()  # the companions that its own sensor measures
    saturates: bool = False  # it often rests at its highest possible value


_FEEDS = defaultdict(
    _Feeds,
    sbp=_Feeds(0.25, 0.2, (50, 250), ("map", "dbp")),
    dbp=_Feeds(0.25, 0.2, (20, 150), ("map", "sbp")),
    spo2=_Feeds(0.3, 0.3, (60, 100), saturates=True),
)


def draw_cadence(track: Track, rng: Generator) -> int:
    weights = _GLUCOSE_CADENCES if track.signal == "glucose" else _MONITOR_CADENCES
    cadence = int(rng.choice(list(weights), p=np.divide([*weights.values()], 100)))
    can_be_made = cadence % track.cadence == 0 or (track.signal == "glucose" and track.cadence == 5)
    return cadence if can_be_made else track.cadence


def varied(track: Track, cadence: int, rng: Generator) -> Track:
    """At `cadence`, with its swings made larger or smaller, and some companions absent."""
    feeds = _FEEDS[track.signal]
    if feeds.screened and rng.random() < 1 / 3:
        screened = track.within(*feeds.screened)
        track = screened if len(screened.trace.times) > FEWEST_READINGS else track
    if cadence < track.cadence:
        track = _noisier(_upsampled(track, cadence), rng)
    else:
        track = track.coarsened(cadence, averaged=rng.random() < 0.75)
        if track.signal == "glucose" and (chance := rng.random()) < 0.4:
            track = _noisier(track, rng) if chance < 0.08 else _refiltered(track, rng)
    values = track.trace.values
    # Stretching about the mean stops a network from knowing a record by its statistics.
    stretch, shift = np.exp(rng.normal(0, [0.12, 0.04])).astype(np.float32)
    centre = np.float32(SIGNALS[track.signal].highest) if feeds.saturates else values.mean()
    level = centre if feeds.saturates else centre * shift
    values = np.maximum(level + (values - centre) * stretch, values.min() / 2)
    if feeds.rounded and rng.random() < feeds.rounded:
        values = np.rint(values)
    alone = rng.random() < feeds.alone
    companions = {
        name: trace for name, trace in track.companions.items() if not alone and rng.random() < 0.9
    }
    return replace(track, trace=track.trace._replace(values=values), companions=companions)


def silenced(track: Track, hidden: Flags, rng: Generator) -> Track:
    """At times a whole monitor drops out, or an arterial line with all three of its pressures."""
    if not track.companions:
        return track
    chance, times = rng.random(), track.trace.times
    line = _FEEDS[track.signal].same_line if chance < _SILENT_LINE else ()
    companions = dict(track.companions)
    for name, trace in track.companions.items():
        if chance < _SILENT_MONITOR or name in line:
            nearest = np.minimum(times.searchsorted(trace.times), len(times) - 1)
            companions[name] = select(trace, ~hidden[nearest])
    return replace(track, companions=companions)


def _upsampled(track: Track, cadence: int) -> Track:
    """No public set has glucose every minute, so a spline through slower readings stands in."""
    times, values, offsets = track.trace
    wanted = np.arange(times[0], times[-1], cadence * MINUTE_MS)
    following = np.maximum(times.searchsorted(wanted), 1)
    running = times[following] - times[following - 1] < 1.5 * track.cadence * MINUTE_MS
    if not running.any():
        return track
    smooth = CubicSpline(times, values)(wanted[running]).astype(np.float32)
    trace = Trace(wanted[running], smooth, offsets[following[running]])
    return replace(track, trace=trace, cadence=cadence)


def _noisier(track: Track, rng: Generator) -> Track:
    """As another sensor would read it: with noise of some size and memory, in whole mg/dL."""
    white = rng.normal(0, np.exp(rng.uniform(-2, 0.8)), len(track.trace.times))
    noise = lfilter([1], [1, -rng.uniform(0, 0.9)], white)
    values = np.rint(track.trace.values + noise).astype(np.float32)
    return replace(track, trace=track.trace._replace(values=values))


def _refiltered(track: Track, rng: Generator) -> Track:
    """Through another sensor's noise and smoothing, and often with a calmer person's swings."""
    level = float(track.trace.values.mean())
    swings = track.trace.values.astype(np.float64) - level
    if swings.std() > _WIDE_SWINGS and rng.random() < 0.6:
        swings *= rng.uniform(0.25, 0.8)
        level += rng.random() * (_CALM_LEVEL - level)
    swings += rng.normal(0, np.exp(rng.uniform(-1.5, 1.3)), len(swings))
    radius, angle = rng.uniform(0, 0.7), rng.uniform(0, 1.3)
    poles = np.array([1, -2 * radius * np.cos(angle), radius**2])
    zeros = np.array([1, rng.uniform(-0.3, 1)])
    smoothed = level + lfilter(zeros / zeros.sum(), poles / poles.sum(), swings)
    values = np.rint(np.maximum(smoothed, _LOWEST_REPORTED)).astype(np.float32)
    return replace(track, trace=track.trace._replace(values=values))
