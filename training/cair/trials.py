"""The evaluation's masks, applied to tracks. Every method is given the same trials."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from vitalmend.models.cair.layout import TRAITS, Flags, Ints
from vitalmend.models.cair.sampling import ON_TIME
from vitalmend.models.durations import DAY_MS, MINUTE_MS
from vitalmend.models.queries import GapQuery
from vitalmend.stream.gaps.spacing import fill_time
from vitalmend.stream.readings import InputError
from vitalmend.stream.signals import SIGNALS
from vitalmend.training.cair import masks
from vitalmend.training.cair.tracks import FEWEST_READINGS, Track, as_it_closes, tracks_of
from vitalmend.training.people import Record

_SHARES = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3)
_PHYSIOLOGICAL_SHARES = (0.05, 0.1, 0.15, 0.2)
_SLOWER_CADENCES = (5, 15)
_FEWEST_HOURS = 6
_MOST_DRAWS = 20


@dataclass(frozen=True)
class Mask:
    hide: Callable[[Track, Generator], Flags | None]  # None where the track lacks what it needs
    days_wanted: int = 100  # on a cohort with fewer, it is drawn again and the errors are pooled
    at_close: bool = False
    glucose_only: bool = False


def _daily_gap(*minutes: int) -> Callable[[Track, Generator], Flags]:
    return lambda track, rng: masks.blocks(track, lambda n: rng.choice(minutes, n), DAY_MS, rng)


def _driven(track: Track, rng: Generator) -> Flags | None:
    scores = masks.driver_values(track)
    return None if scores is None else masks.windows(track, scores, _SHARES, rng)


def _extremes(track: Track, rng: Generator) -> Flags:
    scores = masks.outside_range(track, *masks.USUAL_RANGES[track.signal])
    return masks.windows(track, scores, _SHARES, rng)


def _physiological(score: Callable[[Track, Generator], masks.Scores]) -> Mask:
    return Mask(
        lambda track, rng: masks.windows(track, score(track, rng), _PHYSIOLOGICAL_SHARES, rng),
        glucose_only=True,
    )


MASKS = {
    "mcar": Mask(lambda track, rng: masks.scattered(track, _SHARES, rng)),
    "mar": Mask(_driven),
    "nmar": Mask(_extremes),
    "short": Mask(_daily_gap(*masks.WINDOW_MINUTES), 800),
    "at_close": Mask(_daily_gap(*masks.WINDOW_MINUTES), 800, at_close=True),
    "two_hours": Mask(_daily_gap(120), 500),
    "long": Mask(_daily_gap(240, 360, 480, 720), 300),
    "meals": _physiological(masks.meal_hours),
    "sleep": _physiological(masks.sleep_hours),
    "rises": _physiological(lambda track, _: masks.rises(track)),
    "dips": _physiological(lambda track, _: -masks.rises(track)),
    "meals_rises_dips": _physiological(masks.meals_rises_and_dips),
}
# Their gaps open whatever the value, so they show calibration by gap length.
RANDOM_MASKS = ("mcar", "short", "at_close", "two_hours", "long")


@dataclass(frozen=True)
class Trial:
    track: Track
    hidden: Flags
    queries: list[GapQuery]
    points: Ints  # which of the queries' points, laid end to end, fall on a hidden reading
    readings: Ints  # and which reading of the track that is
    gap_minutes: Ints  # of each such point's gap


def scored_tracks(
    records: Sequence[Record],
    signal: str,
    days: int,
    cadence: int | None = None,
    within: tuple[float, float] | None = None,
    slower: bool = True,
) -> list[Track]:
    """The first `days` of each track. With `slower`, a monitor is also scored as slower means.

    Readings that are not `within` a range are dropped first.
    """
    tracks = []
    for whole in tracks_of(records, signal):
        start = int(whole.trace.times[0])
        track = _with_driver(whole, records).between(start, start + days * DAY_MS)
        track = track.within(*within) if within else track
        if len(track.trace.times) * track.cadence < _FEWEST_HOURS * 60:
            continue
        tracks.append(track)
        if slower and not SIGNALS[signal].cgm:
            means = (c for c in _SLOWER_CADENCES if c > track.cadence and c % track.cadence == 0)
            tracks += map(track.coarsened, means)
    tracks = [
        track
        for track in tracks
        if len(track.trace.times) >= FEWEST_READINGS and cadence in (None, track.cadence)
    ]
    if not tracks:
        raise InputError(
            f"none of the people scored has {_FEWEST_HOURS} hours of {signal}"
            + (f" at {cadence} minutes" if cadence else "")
        )
    return tracks


def signals_needed(signal: str) -> list[str]:
    return list(dict.fromkeys([signal, masks.DRIVERS[signal], *TRAITS[signal].companions]))


def draws_for(cohort: Sequence[Track], name: str) -> int:
    days = sum(len(list(masks.days_of(track))) for track in cohort)
    return min(-(-MASKS[name].days_wanted // days), _MOST_DRAWS)


def trials_of(track: Track, name: str, draws: int = 1, seed: int = 0) -> Iterator[Trial]:
    """They do not depend on which other tracks, masks or methods are scored."""
    mask = MASKS[name]
    if mask.glucose_only and not SIGNALS[track.signal].cgm:
        return
    key = f"{name} {track.cohort} {track.person} {track.cadence} {track.trace.times[0]}"
    rng = np.random.default_rng([seed, zlib.crc32(key.encode())])
    for _ in range(draws):
        hidden = mask.hide(track, rng)
        if hidden is not None and (queries := track.gaps(hidden)):
            asked = [as_it_closes(query, 1) for query in queries] if mask.at_close else queries
            trial = _matched(track, hidden, asked)
            if len(trial.points):
                yield trial


def point_times(queries: Sequence[GapQuery]) -> Ints:
    """The times of the queries' points, laid end to end."""
    facts = np.array([(*q.trace.times[q.left : q.left + 2], q.count) for q in queries], np.int64)
    counts = facts[:, 2]
    nth = np.arange(1, counts.sum() + 1) - (counts.cumsum() - counts).repeat(counts)
    lefts, rights, of = facts.repeat(counts, 0).T
    return np.asarray(fill_time(lefts, rights, of, nth), np.int64)


def _matched(track: Track, hidden: Flags, queries: list[GapQuery]) -> Trial:
    times, candidates = point_times(queries), np.flatnonzero(hidden)
    hidden_times = track.trace.times[candidates]
    nearest = np.searchsorted((hidden_times[1:] + hidden_times[:-1]) // 2, times)
    on_time = np.abs(hidden_times[nearest] - times) <= ON_TIME * track.cadence * MINUTE_MS
    counts = np.array([query.count for query in queries])
    minutes = (counts * track.cadence).repeat(counts)[on_time]
    return Trial(
        track, hidden, queries, on_time.nonzero()[0], candidates[nearest][on_time], minutes
    )


def _with_driver(track: Track, records: Sequence[Record]) -> Track:
    """A person's wearable may be in another file than their glucose sensor."""
    name = masks.DRIVERS[track.signal]
    if track.signal != "glucose" or name in track.companions:
        return track
    worn = [r.series for r in records if r.person == track.person and r.series.signal == name]
    return replace(track, companions={name: worn[0].trace()}) if worn else track
