"""`vitalmend evaluate forecast`: the forecaster's scores beside its baselines', as Markdown."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vitalmend.models.queries import GAP_MINUTES, HORIZONS, Forecaster
from vitalmend.stream.clinical import low_soon
from vitalmend.stream.readings import InputError
from vitalmend.training.cards import markdown_table
from vitalmend.training.forecast.alarms import best_thresholds, tally, tally_over
from vitalmend.training.forecast.baselines import BASELINES
from vitalmend.training.forecast.held_out import HeldOut
from vitalmend.training.people import Record

# The public cohorts, by who is in them. Any other is scored under its own name.
KINDS = {
    "Type 1": ("azt1d", "brist1d_open", "dutch_adolescents", "shanghai_t1dm", "t1d_uom"),
    "Type 2": ("shanghai_t2dm",),
    "Mostly no diabetes": ("big_ideas", "colas2019", "hall2018", "mss_phillips2023"),
}
_KIND_OF = {cohort: kind for kind, cohorts in KINDS.items() for cohort in cohorts}
_MODEL = "Forecaster"
_FALSE_A_DAY = (0.5, 1.0)
_SETTINGS = (0.2, low_soon.DEFAULT_CHANCE, 0.4, 0.5)
_CHANCE_EDGES = (0, 0.02, 0.1, 0.2, 0.4, 0.6, 0.8, 1)
_SILENCES = (10, 15, 30, 60)
_LEAST_SHARE = 0.02  # of a kind's readings, for a cadence to be scored

Groups = Mapping[str, HeldOut]
Rows = Iterator[Sequence[object]]


def evaluate(
    records: Sequence[Record], val: Sequence[Record], forecaster: Forecaster, threshold: float
) -> str:
    """Warnings' thresholds are chosen on the people of `val` who are not themselves scored."""
    groups = _groups(records, forecaster, threshold)
    if not groups:
        raise InputError("scoring needs over an hour of glucose, at most 15 minutes apart")
    scored = {record.person for record in records}
    tuning = _groups([one for one in val if one.person not in scored], forecaster, threshold)
    caught = ("Who", "Lows", "Method", *(f"For {each:g} false a day" for each in _FALSE_A_DAY))
    minutes = [f"{horizon} min" for horizon in HORIZONS]
    tables: dict[str, tuple[Sequence[str], Callable[[Groups], Rows]]] = {
        "RMSE in mg/dL, and over the last value's": (("Who", "Method", *minutes), _values),
        "Share inside the 90% interval": (("Who", *minutes), _coverage),
        "Lows caught 10 to 60 minutes ahead, and false warnings a day: thresholds from `val`": (
            caught,
            lambda groups: _caught(groups, tuning),
        ),
        "The same at best, with thresholds swept on the scored people themselves": (
            caught,
            lambda groups: _caught(groups, groups),
        ),
        "`low_soon`, by its setting": (
            ("Who", "Setting", "False a day", "Caught", "Of those under 54", "At night", "Lead"),
            _warnings,
        ),
        "`p_low`, and the share of readings that a low did follow": (
            ("Who", "p_low", *minutes),
            _calibration,
        ),
        "Open gaps: the readings after each one are hidden": (
            ("Who", "Silence", "Urgent", "Of those, low", "Mean chance", "Lows flagged",
             "Flagged by the last value"),
            _gaps,
        ),
    }  # fmt: skip
    sections = (
        f"## {title}\n\n{markdown_table(header, rows(groups))}"
        for title, (header, rows) in tables.items()
    )
    return "\n\n".join(
        [f"# {forecaster.model_name}, for lows under {threshold:g} mg/dL", *sections]
    )


def _groups(records: Sequence[Record], forecaster: Forecaster, threshold: float) -> Groups:
    by_kind = defaultdict(list)
    for record in records:
        by_kind[_KIND_OF.get(record.cohort, record.cohort)].append(record.series)
    groups = {}
    for kind, series in sorted(by_kind.items()):
        counts = np.bincount(np.concatenate([one.cadences for one in series]))
        for cadence in np.flatnonzero(counts >= _LEAST_SHARE * counts.sum()).tolist():
            having = [one for one in series if cadence in one.cadences]
            group = HeldOut(having, forecaster, cadence, threshold)
            if np.isfinite(group.truth).any(axis=0).all():
                groups[f"{kind}, {cadence} min"] = group
    return groups


def _values(groups: Groups) -> Rows:
    for name, group in groups.items():
        forecasts = {
            method: np.stack([forecast(group.trace, minutes) for minutes in HORIZONS], axis=1)
            for method, (forecast, _) in BASELINES.items()
        } | {_MODEL: group.forecasts.value}
        errors = [np.sqrt(np.nanmean((one - group.truth) ** 2, 0)) for one in forecasts.values()]
        for method, error in zip(forecasts, errors, strict=True):
            ratios = error / errors[0].clip(min=1e-9)
            yield name, method, *(f"{e:.1f} ({r:.3f})" for e, r in zip(error, ratios, strict=True))


def _coverage(groups: Groups) -> Rows:
    for name, group in groups.items():
        inside = (group.forecasts.lower <= group.truth) & (group.truth <= group.forecasts.upper)
        yield name, *(f"{share:.1%}" for share in inside.sum(0) / np.isfinite(group.truth).sum(0))


def _caught(groups: Groups, tuning: Groups) -> Rows:
    """Each group's lows, at the thresholds that suit the group of that name in `tuning`."""
    for name, group in groups.items():
        if name in tuning and len(group.lows.events) and len(tuning[name].lows.events):
            tuning_scores = _warning_scores(tuning[name])
            for method, scores in _warning_scores(group).items():
                thresholds = best_thresholds(tuning[name].lows, tuning_scores[method], _FALSE_A_DAY)
                tallies = (tally_over(group.lows, scores, each) for each in thresholds)
                cells = (f"{each.caught:.0%}, {each.false_a_day:.2f}" for each in tallies)
                yield name, len(group.lows.events), method, *cells


def _warning_scores(group: HeldOut) -> dict[str, NDArray[np.floating]]:
    return {
        method: -forecast(group.trace, minutes) for method, (forecast, minutes) in BASELINES.items()
    } | {_MODEL: low_soon.warning_chances(group.forecasts)}


def _warnings(groups: Groups) -> Rows:
    for name, group in groups.items():
        for setting in _SETTINGS:
            warnings = group.warnings(setting)
            every, *some = (
                tally(group.lows._replace(events=events), warnings)
                for events in (group.lows.events, group.severe_events(), group.night_events())
            )
            caught = (_percent(each.caught) for each in (every, *some))
            lead = "" if np.isnan(every.lead_minutes) else f"{every.lead_minutes:.0f} min"
            yield name, setting, f"{every.false_a_day:.2f}", *caught, lead


def _calibration(groups: Groups) -> Rows:
    for name, group in groups.items():
        outcomes = [group.low_began(minutes) for minutes in HORIZONS]
        for least, most in pairwise(_CHANCE_EDGES):
            cells = []
            for chance, began in zip(group.forecasts.p_low.T, outcomes, strict=True):
                within = (least < chance) & (chance <= most) & np.isfinite(began)
                said, seen = _mean(chance[within]), _mean(began[within])
                cells.append(f"{said:.1%}, {seen:.1%}" if within.any() else "")
            yield name, f"{least:.0%} to {most:.0%}", *cells


def _gaps(groups: Groups) -> Rows:
    for name, group in groups.items():
        urgent_from = low_soon.urgent_gap_minutes(group.forecasts.p_below, group.cadences)
        for minutes in _SILENCES:
            column = GAP_MINUTES.index(minutes)
            known = np.isfinite(group.later[:, column])
            if minutes >= low_soon.MISSED_READINGS * group.cadence and known.any():
                low = group.later[:, column] < group.threshold
                urgent = known & (urgent_from > 0) & (urgent_from <= minutes)
                was_low = group.trace.values < group.threshold
                chance = group.forecasts.p_below[:, column]
                shares = low[urgent], chance[urgent], urgent[low], was_low[low]
                cells = (_percent(_mean(each)) for each in shares)
                yield name, f"{minutes} min", f"{urgent[known].mean():.1%}", *cells


def _mean(values: NDArray[np.floating] | NDArray[np.bool_]) -> float:
    return float(values.mean()) if len(values) else np.nan


def _percent(share: float) -> str:
    return "" if np.isnan(share) else f"{share:.0%}"
