"""How well a filled record gives back the burden and the episodes of the unmasked one.

Both are computed by the code that reports them to users.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from vitalmend.models.cair.layout import Ints
from vitalmend.stream.clinical.burden import summarise
from vitalmend.stream.clinical.episodes import Run, episodes_in
from vitalmend.stream.clinical.rules import rules_for
from vitalmend.stream.history.points import Columns
from vitalmend.stream.report.mage import mage
from vitalmend.stream.signals import FILLED, MEASURED
from vitalmend.training.cair.scores import COHORT, Guess, bootstrap_ratio
from vitalmend.training.cair.tracks import Track
from vitalmend.training.cair.trials import Trial

METRICS = {
    "glucose": ("below_70", "in_range", "above_180", "cv", "mage"),
    "map": ("minutes_below", "area_below"),
}
BURDEN_MASKS = ("mcar", "mar", "nmar")
LEFT_OUT, RECORD_MEAN = "left_out", "record_mean"
EPISODE_COUNTS = ("true", "recalled", "found", "correct")


def recoveries(
    trials: Sequence[Trial], guesses: Mapping[str, Sequence[Guess]]
) -> Iterator[dict[str, object]]:
    """For each of one track's trials and each method: the metrics' errors, and episode counts."""
    track = trials[0].track
    whole = _columns(track)
    true_metrics, true_episodes = _metrics(track, whole), _episodes(track, whole)
    for index, trial in enumerate(trials):
        mean = np.full(len(trial.readings), track.trace.values[~trial.hidden].mean())
        answers = {name: answers[index] for name, answers in guesses.items()}
        hidden_times = track.trace.times[trial.hidden]
        for method, guess in {**answers, RECORD_MEAN: Guess(mean), LEFT_OUT: None}.items():
            mended = _columns(track, trial, guess)
            errors = np.abs(_metrics(track, mended) - true_metrics).tolist()
            episodes = _episodes(track, mended)
            counts = (
                *_matches(true_episodes, episodes, hidden_times),
                *_matches(episodes, true_episodes, hidden_times),
            )
            yield {
                "method": method,
                **dict(zip(METRICS[track.signal], errors, strict=True)),
                **dict(zip(EPISODE_COUNTS, counts, strict=True)),
            }


def burden_errors(rows: pl.DataFrame, seed: int = 0) -> pl.DataFrame:
    """The mean error per record. `recovery` is 1 − that over the error of the record's mean."""
    keys, metrics = [*COHORT, "mask", "metric"], METRICS[rows["signal"][0]]
    errors = rows.unpivot(
        metrics, index=[*COHORT, "mask", "method", "person"], variable_name="metric"
    )
    people = (
        errors.drop_nans()
        .group_by(*keys, "method", "person", maintain_order=True)
        .agg(total=pl.col("value").sum(), records=pl.len())
    )
    figures = []
    for key, group in people.group_by(*keys, "method", maintain_order=True):
        totals, records = group["total"].to_numpy(), group["records"].to_numpy()
        low, high = bootstrap_ratio(totals, records, seed)
        figures.append((*key, totals.sum() / records.sum(), low, high))
    names = [*keys, "method", "error", "error_low", "error_high"]
    table = pl.DataFrame(figures, names, orient="row")
    of_mean = pl.col("error").filter(pl.col("method") == RECORD_MEAN).first().over(keys)
    recovery = pl.when(of_mean > 0).then(1 - pl.col("error") / of_mean)
    return table.with_columns(recovery=recovery).fill_nan(None)


def episode_scores(rows: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Recall and precision, over the episodes that a gap touched."""
    counts = rows.group_by(*by, "mask", "method", maintain_order=True).agg(
        pl.col(EPISODE_COUNTS).sum()
    )
    return counts.with_columns(
        recall=pl.col("recalled") / pl.col("true"), precision=pl.col("correct") / pl.col("found")
    ).fill_nan(None)


def _columns(track: Track, trial: Trial | None = None, guess: Guess | None = None) -> Columns:
    times, levels = track.trace.times, track.trace.values.copy()
    kinds = np.full(len(times), MEASURED, np.uint8)
    kept = np.ones(len(times), bool) if trial is None else ~trial.hidden
    lower = upper = levels[:0]
    if trial is not None and guess is not None:
        kept[trial.readings], kinds[trial.readings] = True, FILLED
        levels[trial.readings] = guess.value
        lower, upper = (guess.value if end is None else end for end in guess[1:])
    cadences = np.full(np.count_nonzero(kept), track.cadence, np.uint8)
    return Columns(times[kept], levels[kept], kinds[kept], cadences, lower, upper)


def _metrics(track: Track, points: Columns) -> np.ndarray:
    metrics = summarise(points, np.zeros(1, np.intp), rules_for(track.signal))[0].with_fills
    if track.signal == "glucose":
        metrics = {**metrics, "mage": mage(points.times, points.levels)}
    return np.array([metrics[name] for name in METRICS[track.signal]], float)


def _episodes(track: Track, points: Columns) -> list[Run]:
    """The outermost kinds alone, so that one excursion counts once."""
    rules = rules_for(track.signal)
    return [run for run in episodes_in(points, rules) if rules.rules[run.rule].parent is None]


def _matches(episodes: Sequence[Run], others: Sequence[Run], hidden: Ints) -> tuple[int, int]:
    """How many of `episodes` hold a hidden reading, and how many of those overlap another."""
    touched = [e for e in episodes if hidden.searchsorted(e.start) < hidden.searchsorted(e.end)]
    return len(touched), sum(
        any(o.rule == e.rule and o.start < e.end and e.start < o.end for o in others)
        for e in touched
    )
