"""Compares fills with the readings that were hidden, and sums the errors up by cohort."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from vitalmend.models.cair.layout import Floats
from vitalmend.models.queries import Filler, GapQuery
from vitalmend.stream.signals import SIGNALS
from vitalmend.training.cair.trials import Trial

GAP_BANDS = (10, 30, 60, 120, 240, 480, 720)  # each band's longest gap, in minutes
COHORT = ("signal", "cadence", "cohort")
_RESAMPLES = 1000
_SUMS = ("points", "squares", "errors", "inside", "widths")


class Guess(NamedTuple):
    """For the points of some queries, laid end to end."""

    value: Floats
    lower: Floats | None = None
    upper: Floats | None = None


Method = Callable[[Sequence[GapQuery]], Guess]


def served(filler: Filler, alone: bool = False) -> Method:
    """Through the code that serves the model. `alone` withholds the subject's other signals."""

    def fill(queries: Sequence[GapQuery]) -> Guess:
        fills = filler.fill([q._replace(companions={}) for q in queries] if alone else queries)
        signal = SIGNALS[queries[0].signal]
        parts = (np.concatenate(part) for part in zip(*fills, strict=True))
        return Guess(*(part.clip(signal.lowest, signal.highest) for part in parts))

    return fill


def guess_all(trials: Sequence[Trial], method: Method) -> list[Guess]:
    """One call for all of the trials. Each answer holds only the points that can be scored."""
    guess = method([query for trial in trials for query in trial.queries])
    answers, start = [], 0
    for trial in trials:
        value, lower, upper = (
            None if part is None else part[start + trial.points] for part in guess
        )
        assert value is not None
        answers.append(Guess(value, lower, upper))
        start += sum(query.count for query in trial.queries)
    return answers


def error_sums(trials: Sequence[Trial], guesses: Sequence[Guess]) -> list[dict[str, float]]:
    """One record's sums, for each band of gap lengths that it has."""
    truth = np.concatenate([trial.track.trace.values[trial.readings] for trial in trials])
    bands = np.searchsorted(GAP_BANDS, np.concatenate([trial.gap_minutes for trial in trials]))
    errors = np.concatenate([guess.value for guess in guesses]) - truth
    inside = widths = np.full(len(truth), np.nan)
    if guesses[0].lower is not None:
        lower, upper = (np.concatenate([guess[side] for guess in guesses]) for side in (1, 2))
        inside, widths = (lower <= truth) & (truth <= upper), upper - lower
    sums = [np.bincount(bands, terms) for terms in (None, errors**2, errors, inside, widths)]
    return [
        {"band": GAP_BANDS[band], **{k: float(v[band]) for k, v in zip(_SUMS, sums, strict=True)}}
        for band in np.flatnonzero(sums[0])
    ]


def summarise(sums: pl.DataFrame, by: Sequence[str], seed: int = 0) -> pl.DataFrame:
    """Per cohort, method and `by`: the mean of the records' RMSEs, and its ratio to linear's.

    `ratio_low` and `ratio_high` are a 95% bootstrap interval over people.
    """
    keys = [*COHORT, *by]
    records = (
        sums.group_by(*keys, "method", "person", "record", maintain_order=True)
        .agg(pl.col(_SUMS).sum())
        .with_columns(rmse=(pl.col("squares") / pl.col("points")).sqrt())
    )
    linear = records.filter(method="linear").select(*keys, "record", linear="rmse")
    people = (
        records.join(linear, [*keys, "record"], maintain_order="left")
        .group_by(*keys, "method", "person", maintain_order=True)
        .agg(pl.col(*_SUMS, "rmse", "linear").sum(), records=pl.len())
    )
    rows = [
        dict(zip([*keys, "method"], key, strict=True)) | _figures(group, seed)
        for key, group in people.group_by(*keys, "method", maintain_order=True)
    ]
    return pl.DataFrame(rows).fill_nan(None).sort(keys, maintain_order=True)


def over_cohorts(summary: pl.DataFrame, by: Iterable[str]) -> pl.DataFrame:
    """Every cohort counts the same, whatever its size."""
    figures = pl.col("ratio", "bias", "coverage", "width").mean()
    groups = summary.group_by("signal", "cadence", *by, "method", maintain_order=True)
    return groups.agg(figures, cohorts=pl.len())


def bootstrap_ratio(above: np.ndarray, below: np.ndarray, seed: int) -> tuple[float, float]:
    """A 95% interval for the ratio of two sums that have one term per person."""
    people = len(above)
    if people < 2:
        return np.nan, np.nan
    draws = np.random.default_rng(seed).multinomial(people, [1 / people] * people, _RESAMPLES)
    low, high = np.percentile(draws @ above / np.maximum(draws @ below, 1e-9), [2.5, 97.5])
    return float(low), float(high)


def _figures(people: pl.DataFrame, seed: int) -> dict[str, float]:
    total = people.select(pl.col(*_SUMS, "rmse", "linear", "records").sum()).row(0, named=True)
    low, high = bootstrap_ratio(people["rmse"].to_numpy(), people["linear"].to_numpy(), seed)
    return {
        "people": len(people),
        "points": int(total["points"]),
        "rmse": total["rmse"] / total["records"],
        "ratio": total["rmse"] / total["linear"] if total["linear"] else np.nan,
        "ratio_low": low,
        "ratio_high": high,
        "bias": total["errors"] / total["points"],
        "coverage": total["inside"] / total["points"],
        "width": total["widths"] / total["points"],
    }
