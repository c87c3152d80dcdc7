"""A report in words, and in the unit of its readings. The terminal and the page share these."""

from collections.abc import Sequence
from typing import NamedTuple

from vitalmend.stream.clinical.burden import SUFFICIENT_COVERAGE
from vitalmend.stream.clinical.rules import Rule, Target
from vitalmend.stream.report.metrics import SUFFICIENT_DAYS, Report
from vitalmend.stream.signals import MMOL_L, in_unit
from vitalmend.stream.text import printable

SIGNAL_NAMES = {
    "glucose": "Glucose",
    "map": "Mean arterial pressure",
    "map_cuff": "Mean cuff pressure",
    "heart_rate": "Heart rate",
    "resp_rate": "Respiratory rate",
}
_KIND_NAMES = {
    "hypo_l1": "Level 1 low",
    "hypo_l2": "Level 2 low",
    "hypo_extended": "Extended low",
    "hyper_l1": "Level 1 high",
    "hyper_l2": "Level 2 high",
    "hyper_extended": "Extended high",
}
_OVERVIEW = {
    "mean": "Mean",
    "in_range": "In range",
    "below_range": "Below",
    "above_range": "Above",
    "cv": "CV",
    "minutes_below": "Below",
    "minutes_above": "Above",
    "area_below": "Area below",
}


class Row(NamedTuple):
    label: str
    measured: str
    with_fills: str
    target: str = ""
    missed: tuple[bool, bool] = (False, False)  # on measured data, and with fills


def level(report: Report, value: float) -> str:
    shown = in_unit(value, report.series.unit)
    return f"{shown:.1f}" if report.series.unit == MMOL_L else f"{shown:g}"


def period(report: Report) -> str:
    start, end = report.local(report.start), report.local(report.end)
    length = f"{report.days:.1f} days" if report.days >= 2 else f"{report.days * 24:.1f} hours"
    zones = " to ".join(dict.fromkeys(str(bound.tzname()) for bound in (start, end)))
    clock = "" if zones == "UTC" else f", {zones}"  # offset zero may be a clock with no zone
    return f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} ({length}{clock})"


def shares(report: Report) -> tuple[float, float, float]:
    """The percent of the period that is measured, filled and missing."""
    measured = 100 * report.coverage
    filled = min(100 * report.filled_minutes / (report.days * 1440), 100 - measured)
    return measured, filled, 100 - measured - filled


def caution(report: Report) -> str | None:
    if report.sufficient:
        return None
    days = f"{SUFFICIENT_DAYS} days at " if report.series.signal == "glucose" else ""
    needed = f"{days}{SUFFICIENT_COVERAGE:.0%} coverage"
    return f"Too little data for a reliable summary, which takes {needed}."


def metric_rows(report: Report) -> dict[str, Row]:
    targets = {target.metric: target for target in report.rules.targets}
    rows = {}
    for metric, (label, unit, decimals) in _metric_labels(report).items():
        values = report.measured.metrics[metric], report.with_fills.metrics[metric]
        measured, with_fills = (_number(value, unit, decimals) for value in values)
        rows[metric] = Row(label, measured, with_fills)
        if target := targets.get(metric):
            aim = f"{'over' if target.floor else 'under'} {target.limit:g}%"
            missed = _misses(target, values[0]), _misses(target, values[1])
            rows[metric] = Row(label, measured, with_fills, aim, missed)
    return rows


def episode_rows(report: Report) -> list[Row]:
    return [
        Row(
            f"{_KIND_NAMES.get(rule.kind) or rule.kind.replace('_', ' ').capitalize()} "
            f"({_definition(report, rule)})",
            str(report.measured.episodes[rule.kind]),
            str(report.with_fills.episodes[rule.kind]),
        )
        for rule in report.rules.rules
    ]


def overview(reports: Sequence[Report]) -> dict[str, tuple[list[str], dict[int, list[str]]]]:
    """For each signal's name: the headers, and a row of measured figures by place in `reports`."""
    tables: dict[str, tuple[list[str], dict[int, list[str]]]] = {}
    for place, report in enumerate(reports):
        rows = metric_rows(report)
        shown = [metric for metric in _OVERVIEW if metric in rows]
        headers = ["Subject", "Days", "Coverage", *(_OVERVIEW[metric] for metric in shown)]
        tables.setdefault(SIGNAL_NAMES[report.series.signal], (headers, {}))[1][place] = [
            printable(report.series.subject),
            f"{report.days:.1f}",
            f"{report.coverage:.0%}",
            *(rows[metric].measured for metric in shown),
        ]
    return tables


def _metric_labels(report: Report) -> dict[str, tuple[str, str, int]]:
    """Each metric that is shown: its label, unit and decimals."""
    rules, unit = report.rules, report.series.unit
    if rules.signal != "glucose":
        labels = {"mean": ("Mean", unit, 1), "monitored_minutes": ("Monitored", "min", 0)}
        for rule in rules.rules:
            if rule.parent is None:
                side = "below" if rule.low else "above"
                beyond = f"at or {side}" if rule.inclusive else side
                labels[f"minutes_{side}"] = (f"Time {beyond} {rule.threshold:g}", "min", 0)
            if rule.kind == "hypotension":
                labels["area_below"] = (f"Area below {rule.threshold:g}", "mmHg·min", 0)
                labels["time_weighted_below"] = ("Area per monitored minute", unit, 2)
        return labels
    low, high = (level(report, rules.edge(kind)) for kind in ("hypo_l1", "hyper_l1"))
    decimals = int(unit == MMOL_L)
    return {
        "above_250": (f"Time above {level(report, 250)}", "%", 1),
        "above_range": (f"Time above {high}", "%", 1),
        "in_range": (f"Time in range, {low}–{high}", "%", 1),
        "below_range": (f"Time below {low}", "%", 1),
        "below_54": (f"Time below {level(report, 54)}", "%", 1),
        "mean": ("Mean glucose", unit, decimals),
        "gmi": ("Glucose management indicator (GMI)", "%", 1),
        "cv": ("Coefficient of variation (CV)", "%", 1),
        "mage": ("Mean excursion (MAGE)", unit, decimals),
        "gri": ("Glycaemia risk index (GRI)", "", 0),
    }


def _number(value: float | None, unit: str, decimals: int) -> str:
    if value is None:
        return "–"
    shown, least = in_unit(value, unit), 10**-decimals
    # A brief low must not read as none.
    text = f"<{least:g}" if 0 < shown <= least / 2 else f"{shown:,.{decimals}f}"
    return text + ("" if unit in ("%", "") else " ") + unit


def _misses(target: Target, value: float | None) -> bool:
    return value is not None and (value <= target.limit if target.floor else value >= target.limit)


def _definition(report: Report, rule: Rule) -> str:
    sign = "<>≤≥"[2 * rule.inclusive + (not rule.low)]
    if rule.window:
        length = f"{rule.minutes} of {rule.window} min"
    else:
        length = f"{'over ' * rule.longer}{rule.minutes} min" if rule.minutes else "one reading"
    return f"{sign} {level(report, rule.threshold)}, {length}"
