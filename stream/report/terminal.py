"""Reports as tables of plain text."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from vitalmend.stream.report import wording
from vitalmend.stream.report.metrics import Report
from vitalmend.stream.text import printable


def as_text(reports: Sequence[Report]) -> str:
    blocks = ["\n".join(_details(report)) for report in reports]
    # The overview comes last, where it stays on the screen.
    if len({report.series.subject for report in reports}) > 1:
        for name, (headers, rows) in wording.overview(reports).items():
            blocks.append("\n".join([f"{name}, measured", *_aligned([headers, *rows.values()])]))
    return "\n\n\n".join(blocks) + "\n"


def _details(report: Report) -> Iterator[str]:
    series = report.series
    name = wording.SIGNAL_NAMES[series.signal].lower()
    profile = f", {report.profile} profile" if report.rules.targets else ""
    yield f"{printable(series.subject)}: {name} in {series.unit}{profile}"
    yield wording.period(report)
    yield "{:.1f}% measured, {:.1f}% filled, {:.1f}% missing".format(*wording.shares(report))
    if caution := wording.caution(report):
        yield caution
    yield ""

    metrics = wording.metric_rows(report).values()
    table = [["", "Measured ", "With fills ", "Target" if report.rules.targets else ""]]
    table += [*map(_cells, metrics), ["Episodes", "", "", ""]]
    table += [_cells(row._replace(label=f"  {row.label}")) for row in wording.episode_rows(report)]
    yield from _aligned(table)
    if any(any(row.missed) for row in metrics):
        yield "* misses its target"


def _cells(row: wording.Row) -> list[str]:
    marks = ["*" if missed else " " for missed in row.missed]
    return [row.label, row.measured + marks[0], row.with_fills + marks[1], row.target]


def _aligned(table: list[list[str]]) -> Iterator[str]:
    """The first column to the left and the others to the right. Nothing is wrapped or cut."""
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for first, *others in table:
        cells = (cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True))
        yield "  ".join([first + " " * (widths[0] - cell_len(first)), *cells]).rstrip()
