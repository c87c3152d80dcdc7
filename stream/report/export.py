"""Reports for programs and spreadsheets: JSON and CSV, in each signal's default unit."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import msgspec

from vitalmend.stream.report.metrics import Figures, Report
from vitalmend.stream.signals import SIGNALS
from vitalmend.stream.text import spreadsheet_text
from vitalmend.stream.time import moment


def as_json(reports: Sequence[Report]) -> str:
    objects = [
        _heading(report)
        | {
            basis: figures.metrics | {"episodes": figures.episodes}
            for basis, figures in _bases(report).items()
        }
        for report in reports
    ]
    return msgspec.json.format(msgspec.json.encode(objects)).decode() + "\n"


def as_csv(reports: Sequence[Report]) -> str:
    """Two rows for each report. A metric of another signal is left empty."""
    rows = [
        _heading(report)
        | {
            "subject": spreadsheet_text(report.series.subject),
            "sufficient": str(report.sufficient).lower(),
            "basis": basis,
        }
        | figures.metrics
        | {f"episodes_{kind}": count for kind, count in figures.episodes.items()}
        for report in reports
        for basis, figures in _bases(report).items()
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: None for row in rows for name in row}))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _bases(report: Report) -> dict[str, Figures]:
    return {"measured": report.measured, "with_fills": report.with_fills}


def _heading(report: Report) -> dict[str, Any]:
    return {
        "subject": report.series.subject,
        "signal": report.series.signal,
        "unit": SIGNALS[report.series.signal].unit,
        "profile": report.profile,
        "start": msgspec.to_builtins(moment(report.start)),
        "end": msgspec.to_builtins(moment(report.end)),
        "days": round(report.days, 2),
        "coverage": round(report.coverage, 3),
        "sufficient": report.sufficient,
        "measured_minutes": round(report.measured_minutes, 1),
        "filled_minutes": report.filled_minutes,
    }
