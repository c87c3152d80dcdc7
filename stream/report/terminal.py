"""Reports as tables of plain text."""

from collections.abc import Iterator

from rich.cells import cell_len

from vitalmend.stream.report import tables, wording
from vitalmend.stream.report.cohort import Cohort
from vitalmend.stream.report.reports import Report
from vitalmend.stream.text import printable

_KEY = "* misses its target"


def as_text(cohort: Cohort) -> str:
    blocks = ["\n".join(_details(report)) for report in cohort.reports]
    # The overview comes last, where it stays on the screen.
    if len(cohort.subjects) > 1:
        for label, listing in tables.overview(cohort.reports).items():
            blocks.append("\n".join([f"{label}, measured", *_listed(listing)]))
        if calls := [report for report in cohort.reports if report.review]:
            lines = (f"{printable(r.subject)}: {'; '.join(wording.reasons(r))}" for r in calls)
            blocks.append("\n".join(["Whom to call, worst first", *lines]))
    return "\n\n\n".join(blocks) + "\n"


def _details(report: Report) -> Iterator[str]:
    profile = f", {report.profile} profile" if report.rules.targets else ""
    yield f"{printable(report.subject)}: {report.signal.label.lower()} in {report.unit}{profile}"
    yield wording.period(report)
    yield "{:.1f}% measured, {:.1f}% filled, {:.1f}% missing".format(*wording.shares(report))
    yield from filter(None, (wording.skipped(report), wording.caution(report)))
    if report.signal.cgm:
        yield wording.review_heading(report) + ":."[not report.review]
        yield from (f"  {reason}" for reason in wording.reasons(report))
    yield ""
    yield from _listed(tables.by_day(report)) if report.by_day else _figures(report)


def _figures(report: Report) -> Iterator[str]:
    metrics, episodes = tables.metric_rows(report).values(), tables.episode_rows(report)
    interval, target = "90% interval" * bool(report.interval), "Target" * bool(report.rules.targets)
    table = [["", "Measured ", "With fills ", target, interval], *map(_cells, metrics)]
    table += [["Episodes", "", "", "", ""]] * bool(episodes)
    table += [_cells(row._replace(label=f"  {row.label}")) for row in episodes]
    yield from _aligned(table)
    if any(row.measured.missed or row.with_fills.missed for row in metrics):
        yield _KEY


def _listed(listing: tables.Listing) -> Iterator[str]:
    rows = listing.rows.values()
    headers = [f"{header} " for header in listing.headers]
    yield from _aligned([headers, *(list(map(_marked, row)) for row in rows)])
    if any(cell.missed for row in rows for cell in row):
        yield _KEY


def _cells(row: tables.Row) -> list[str]:
    return [row.label, _marked(row.measured), _marked(row.with_fills), row.target, row.interval]


def _marked(cell: tables.Cell) -> str:
    return cell.text + ("*" if cell.missed else " ")


def _aligned(table: list[list[str]]) -> Iterator[str]:
    """The first column to the left and the others to the right. Nothing is wrapped or cut."""
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for first, *others in table:
        cells = (cell.rjust(n) for cell, n in zip(others, widths[1:], strict=True) if n)
        yield "  ".join([first + " " * (widths[0] - cell_len(first)), *cells]).rstrip()
