"""Reports as one HTML page that needs no script and no network."""

import math
from functools import cache
from importlib.metadata import version
from itertools import pairwise
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from vitalmend.stream.report import tables, wording
from vitalmend.stream.report.cohort import Cohort
from vitalmend.stream.report.figures import Figures
from vitalmend.stream.report.reports import Report

_BANDS = ("very-low", "low", "in-range", "high", "very-high")
_GLUCOSE_GROUPS = {
    "Variability": ("cv", "mage", "modd", "conga", "conga_1h"),
    "Indices": ("gmi", "gri", "lbgi", "hbgi"),
}


class Band(NamedTuple):
    name: str
    limits: str
    measured: float
    with_fills: float


def as_html(cohort: Cohort) -> str:
    return _template().render(cohort=cohort, reports=cohort.reports, subjects=cohort.subjects)


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("vitalmend.stream.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "version": version("vitalmend"),
        "wording": wording,
        "tables": tables,
        "bands": _bands,
        "metric_groups": _metric_groups,
        "limits": _limits,
        "ceil": math.ceil,
    }
    return environment.get_template("page.html")


def _metric_groups(report: Report) -> dict[str, list[tables.Row]]:
    """The rows of each table of metrics, by its heading."""
    rows = tables.metric_rows(report)
    groups = {
        heading: [rows.pop(name) for name in names if name in rows]
        for heading, names in _GLUCOSE_GROUPS.items()
    }
    return groups | {"Burden": list(rows.values())}


def _limits(report: Report) -> tuple[float | None, float | None]:
    """The low and high edge of the signal's range, where it has them."""
    outer = {rule.low: rule.threshold for rule in report.rules.rules if rule.parent is None}
    return outer.get(True), outer.get(False)


def _bands(report: Report) -> list[Band]:
    """The five glucose bands, from the lowest. Unlike the targets, they do not overlap."""
    low, high = report.rules.edge("hypo_l1"), report.rules.edge("hyper_l1")
    edges = [wording.level(report, edge) for edge in (min(54, low), low, high, max(250, high))]
    names = [f"< {edges[0]}", *(f"{a}–{b}" for a, b in pairwise(edges)), f"> {edges[-1]}"]
    shares = _shares(report.measured), _shares(report.with_fills)
    return [Band(*band) for band in zip(_BANDS, names, *shares, strict=True)]


def _shares(figures: Figures) -> list[float]:
    names = ("below_54", "below_range", "in_range", "above_range", "above_250")
    very_low, below, inside, above, very_high = (figures.metrics[name] or 0.0 for name in names)
    very_low, very_high = min(very_low, below), min(very_high, above)
    return [very_low, below - very_low, inside, above - very_high, very_high]
