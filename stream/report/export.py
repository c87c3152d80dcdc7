"""Reports for programs and spreadsheets: JSON, and a table that CSV is written from."""

import csv
import io
from typing import Any

import msgspec
import polars as pl

from vitalmend.stream.clinical.review import sentence
from vitalmend.stream.offline.zones import Zones
from vitalmend.stream.report.cohort import Cohort
from vitalmend.stream.report.figures import Figures
from vitalmend.stream.report.reports import Report
from vitalmend.stream.report.units import converted
from vitalmend.stream.text import spreadsheet_text
from vitalmend.stream.time import moment


def as_json(cohort: Cohort, zones: Zones) -> str:
    reports = _rows(cohort)
    headings = [_heading(report) for report in reports]
    periods = pl.DataFrame(headings, ["subject", "start", "end"])
    objects = [
        heading
        | period
        | {
            basis: _metrics(report, figures) | {"episodes": figures.episodes}
            for basis, figures in _bases(report).items()
        }
        | {"interval": _interval(report)}
        | ({} if report.day else _review(report) | {"skipped": report.skipped})
        for report, heading, period in zip(
            reports, headings, zones.spelled(periods).iter_rows(named=True), strict=True
        )
    ]
    return msgspec.json.format(msgspec.json.encode(objects)).decode() + "\n"


def as_table(cohort: Cohort) -> pl.DataFrame:
    """Two rows for each report, with times in UTC. A metric of another signal is null."""
    rows, additions = [], []
    for report in _rows(cohort):
        added = {} if report.day else _review(report) | {"skipped": sum(report.skipped.values())}
        for metric, (lower, upper) in (_interval(report) or {}).items():
            added |= {f"{metric}_lower": lower, f"{metric}_upper": upper}
        for basis, figures in _bases(report).items():
            episodes = {f"episodes_{kind}": count for kind, count in figures.episodes.items()}
            rows.append(_heading(report) | {"basis": basis} | _metrics(report, figures) | episodes)
            additions.append(added)
    # Spreadsheets refer to columns by place, so those of the first release stay in front.
    first = dict.fromkeys(name for row in rows for name in row if name not in _LATER_METRICS)
    rows = [row | added for row, added in zip(rows, additions, strict=True)]
    names = first | dict.fromkeys(name for row in rows for name in row)
    table = pl.DataFrame({name: [row.get(name) for row in rows] for name in names}, strict=False)
    return table.with_columns(
        pl.col(pl.Null).cast(pl.Float64), pl.selectors.list().cast(pl.List(pl.String))
    )


_LATER_METRICS = {"date", "in_tight_range", "lbgi", "hbgi", "modd", "conga", "conga_1h"}


def as_csv(cohort: Cohort, zones: Zones) -> str:
    table = zones.spelled(as_table(cohort)).with_columns(
        pl.selectors.list().list.join("; "), pl.col("sufficient").cast(pl.String)
    )
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(table.columns)
    writer.writerows((spreadsheet_text(subject), *cells) for subject, *cells in table.iter_rows())
    return text.getvalue()


def _rows(cohort: Cohort) -> list[Report]:
    return [row for report in cohort.reports for row in report.by_day or [report]]


def _bases(report: Report) -> dict[str, Figures]:
    return {"measured": report.measured, "with_fills": report.with_fills}


def _metrics(report: Report, figures: Figures) -> dict[str, Any]:
    return {
        name: None if value is None else converted(name, value, report.unit)
        for name, value in figures.metrics.items()
    }


def _interval(report: Report) -> dict[str, list[float]] | None:
    if report.interval is None:
        return None
    return {
        name: [converted(name, end, report.unit) for end in ends]
        for name, ends in report.interval.items()
    }


def _review(report: Report) -> dict[str, Any]:
    return {
        "review": [sentence(reason, report.rules, report.unit) for reason in report.review],
        "review_codes": [reason.code for reason in report.review],
    }


def _heading(report: Report) -> dict[str, Any]:
    return {
        "subject": report.subject,
        "signal": report.signal.name,
        **({"date": report.day} if report.day else {}),
        "unit": report.unit,
        "profile": report.profile,
        "start": moment(report.start),
        "end": moment(report.end),
        "days": round(report.days, 2),
        "coverage": round(report.coverage, 3),
        "sufficient": report.sufficient,
        "measured_minutes": round(report.measured_minutes, 1),
        "filled_minutes": report.filled_minutes,
    }
