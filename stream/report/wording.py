"""The sentences of a report. The terminal and the page share these."""

from collections.abc import Sequence
from datetime import timedelta

from vitalmend.stream.clinical.burden import SUFFICIENT_COVERAGE
from vitalmend.stream.clinical.review import WEEK_MS, sentence
from vitalmend.stream.report.cohort import Cohort
from vitalmend.stream.report.reports import SUFFICIENT_DAYS, Report
from vitalmend.stream.signals import UNITS, in_unit
from vitalmend.stream.text import printable


def level(report: Report, value: float) -> str:
    shown, decimals = in_unit(value, report.unit), UNITS[report.unit].decimals
    return f"{shown:.{decimals}f}" if decimals else f"{shown:g}"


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
    days = f"{SUFFICIENT_DAYS} days at " if report.signal.cgm else ""
    needed = f"{days}{SUFFICIENT_COVERAGE:.0%} coverage"
    return f"Too little data for a reliable summary, which takes {needed}."


def skipped(report: Report) -> str | None:
    if not report.skipped:
        return None
    counts = (f"{count:,} ({reason.replace('_', ' ')})" for reason, count in report.skipped.items())
    return f"Rows skipped, in any of this subject's signals: {', '.join(counts)}."


def week(report: Report) -> str:
    """The days that the weekly review looked at."""
    last = report.local(report.end - 1)
    first = max(
        report.local(report.start), report.local(report.end) - timedelta(milliseconds=WEEK_MS)
    )
    return f"{first:%Y-%m-%d} to {last:%Y-%m-%d}"


def review_heading(report: Report) -> str:
    return f"{'Needs a call' if report.review else 'No reason to call'} ({week(report)})"


def reasons(report: Report) -> list[str]:
    return [sentence(reason, report.rules, report.unit) for reason in report.review]


def absent(cohort: Cohort, most: int | None = None) -> str:
    names = [f"{printable(subject)} {signal}" for subject, signal in cohort.absent[:most]]
    more = " ..." * (len(names) < len(cohort.absent))
    return (
        f"left out {len(cohort.absent):,} with no reading in the period: {', '.join(names)}{more}"
    )


def span(reports: Sequence[Report]) -> str:
    """The days from the first of any report to the last."""
    first = min(report.local(report.start) for report in reports)
    last = max(report.local(report.end - 1) for report in reports)
    return f"{first:%Y-%m-%d} to {last:%Y-%m-%d}"
