"""A report's tables, as cells of text in the reader's unit. The terminal and page share them."""

from collections.abc import Sequence
from typing import NamedTuple

from vitalmend.stream.clinical.burden import SUFFICIENT_COVERAGE
from vitalmend.stream.clinical.review import by_target, misses, percent_beside
from vitalmend.stream.clinical.rules import Rule, Target
from vitalmend.stream.report.figures import TIGHT_RANGE
from vitalmend.stream.report.reports import Report
from vitalmend.stream.report.units import converted
from vitalmend.stream.report.wording import level
from vitalmend.stream.signals import UNITS
from vitalmend.stream.text import printable

_KIND_NAMES = {
    "hypo_l1": "Level 1 low",
    "hypo_l2": "Level 2 low",
    "hypo_extended": "Extended low",
    "hyper_l1": "Level 1 high",
    "hyper_l2": "Level 2 high",
    "hyper_extended": "Extended high",
}
_HEADLINES = {
    "mean": "Mean",
    "in_range": "In range",
    "below_54": "Very low",
    "below_range": "Below",
    "above_range": "Above",
    "cv": "CV",
    "minutes_below": "Below",
    "minutes_above": "Above",
    "area_below": "Area below",
}


class Cell(NamedTuple):
    text: str
    missed: bool = False  # its target


class Row(NamedTuple):
    label: str
    measured: Cell
    with_fills: Cell
    interval: str = ""
    target: str = ""


class Listing(NamedTuple):
    """The headline figures of several reports, on measured data."""

    headers: list[str]
    rows: dict[int, list[Cell]]  # by the report's place


class _Metric(NamedTuple):
    label: str
    unit: str
    decimals: int


def metric_rows(report: Report) -> dict[str, Row]:
    targets = {target.metric: target for target in report.rules.targets}
    intervals = by_target(report.interval, report.rules) if report.interval else {}
    rows = {}
    for name, metric in _metrics(report).items():
        target = targets.get(name)
        measured, with_fills = (
            _cell(report, name, figures.metrics[name], metric, target)
            for figures in (report.measured, report.with_fills)
        )
        ends = (converted(name, end, report.unit) for end in intervals.get(name, ()))
        interval = "–".join(f"{end:.{metric.decimals}f}" for end in ends)
        aim = f"{'over' if target.floor else 'under'} {target.limit:g}%" if target else ""
        rows[name] = Row(
            metric.label, measured, with_fills, interval and _with(interval, metric), aim
        )
    return rows


def episode_rows(report: Report) -> list[Row]:
    return [
        Row(
            f"{_KIND_NAMES.get(rule.kind) or rule.kind.replace('_', ' ').capitalize()} "
            f"({_definition(report, rule)})",
            Cell(str(report.measured.episodes[rule.kind])),
            Cell(str(report.with_fills.episodes[rule.kind])),
        )
        for rule in report.rules.rules
    ]


def overview(reports: Sequence[Report]) -> dict[str, Listing]:
    """By each signal's label, with a row for each subject."""
    listings: dict[str, Listing] = {}
    for place, report in enumerate(reports):
        cells = {"Subject": Cell(printable(report.subject)), "Days": Cell(f"{report.days:.1f}")}
        cells |= _headlines(report)
        listing = listings.setdefault(report.signal.label, Listing(list(cells), {}))
        listing.rows[place] = list(cells.values())
    return listings


def by_day(report: Report) -> Listing:
    rows = [{"Day": Cell(f"{day.day:%a %Y-%m-%d}")} | _headlines(day) for day in report.by_day]
    return Listing(list(rows[0]), {place: list(row.values()) for place, row in enumerate(rows)})


def _headlines(report: Report) -> dict[str, Cell]:
    rows = metric_rows(report)
    covered = percent_beside(100 * report.coverage, 100 * SUFFICIENT_COVERAGE)
    cells = {"Coverage": Cell(f"{covered}%", report.coverage < SUFFICIENT_COVERAGE)}
    return cells | {head: rows[name].measured for name, head in _HEADLINES.items() if name in rows}


def _metrics(report: Report) -> dict[str, _Metric]:
    """Those that are shown, in order."""
    rules, unit = report.rules, report.unit
    if not report.signal.cgm:
        return _bedside_metrics(report)
    low, high = (level(report, rules.edge(kind)) for kind in ("hypo_l1", "hyper_l1"))
    tight = "–".join(level(report, edge) for edge in TIGHT_RANGE)
    decimals = UNITS[unit].decimals
    return {
        "above_250": _Metric(f"Time above {level(report, 250)}", "%", 1),
        "above_range": _Metric(f"Time above {high}", "%", 1),
        "in_range": _Metric(f"Time in range, {low}–{high}", "%", 1),
        "below_range": _Metric(f"Time below {low}", "%", 1),
        "below_54": _Metric(f"Time below {level(report, 54)}", "%", 1),
        "in_tight_range": _Metric(f"Tight range, {tight}", "%", 1),
        "mean": _Metric("Mean glucose", unit, decimals),
        "gmi": _Metric("Glucose management indicator (GMI)", "%", 1),
        "cv": _Metric("Coefficient of variation (CV)", "%", 1),
        "mage": _Metric("Mean excursion (MAGE)", unit, decimals),
        "modd": _Metric("Mean of daily differences (MODD)", unit, decimals),
        "conga": _Metric("SD of 24-hour changes (CONGA)", unit, decimals),
        "conga_1h": _Metric("SD of one-hour changes (CONGA-1)", unit, decimals),
        "gri": _Metric("Glycaemia risk index (GRI)", "", 0),
        "lbgi": _Metric("Low blood glucose index (LBGI)", "", 1),
        "hbgi": _Metric("High blood glucose index (HBGI)", "", 1),
    }


def _bedside_metrics(report: Report) -> dict[str, _Metric]:
    unit = report.unit
    metrics = {
        "mean": _Metric("Mean", unit, 1),
        "monitored_minutes": _Metric("Monitored", "min", 0),
    }
    for rule in report.rules.rules:
        threshold = level(report, rule.threshold)
        if rule.parent is None:
            side = "below" if rule.low else "above"
            beyond = f"at or {side}" if rule.inclusive else side
            metrics[f"minutes_{side}"] = _Metric(f"Time {beyond} {threshold}", "min", 0)
        if rule.kind == "hypotension":
            metrics["area_below"] = _Metric(f"Area below {threshold}", f"{unit}·min", 0)
            metrics["time_weighted_below"] = _Metric("Area per monitored minute", unit, 2)
    return metrics


def _cell(
    report: Report, name: str, value: float | None, metric: _Metric, target: Target | None
) -> Cell:
    if value is None:
        return Cell("–")
    shown, least = converted(name, value, report.unit), 10**-metric.decimals
    if value > 0 and shown <= least / 2:  # a brief low must not read as none
        text = f"<{least:g}"
    else:
        text = percent_beside(shown, target.limit) if target else f"{shown:,.{metric.decimals}f}"
    return Cell(_with(text, metric), target is not None and misses(target, value))


def _with(number: str, metric: _Metric) -> str:
    return number + ("" if metric.unit in ("%", "") else " ") + metric.unit


def _definition(report: Report, rule: Rule) -> str:
    sign = "<>≤≥"[2 * rule.inclusive + (not rule.low)]
    if rule.window:
        length = f"{rule.minutes} of {rule.window} min"
    else:
        length = f"{'over ' * rule.longer}{rule.minutes} min" if rule.minutes else "one reading"
    return f"{sign} {level(report, rule.threshold)}, {length}"
