"""`vitalmend report`"""

import sys
from pathlib import Path

import click

from vitalmend.agent.arguments import files_argument
from vitalmend.agent.settings.engine import ClinicalSettings
from vitalmend.agent.settings.files import FileSettings
from vitalmend.agent.settings.flags import with_settings
from vitalmend.stream.readings import InputError
from vitalmend.stream.signals import SIGNALS

_NAMES_SHOWN = 3


class _Settings(FileSettings, ClinicalSettings):
    pass


@click.command()
@files_argument
@click.option("--json", is_flag=True, help="A list with one object per subject and signal.")
@click.option("--csv", is_flag=True, help="Two rows per subject and signal, for a spreadsheet.")
@click.option("--html", is_flag=True, help="One self-contained page with charts.")
@click.option(
    "--from", "start", metavar="WHEN", help="The first local date or time, such as 2027-01-31."
)
@click.option(
    "--to", "end", metavar="WHEN", help="The last local date, or the time at which to stop."
)
@with_settings(_Settings)
def command(
    files: tuple[Path, ...],
    json: bool,
    csv: bool,
    html: bool,
    start: str | None,
    end: str | None,
    settings: _Settings,
) -> None:
    """Burden per subject and signal, measured and with fills, on standard output."""
    if json + csv + html > 1:
        raise click.UsageError("choose one of --json, --csv and --html")

    from vitalmend.agent.recordings import read_series
    from vitalmend.stream.report.metrics import build_reports
    from vitalmend.stream.report.period import Period
    from vitalmend.stream.text import printable
    from vitalmend.stream.time import moment

    if html:
        from vitalmend.stream.report.page import as_html as write
    elif json:
        from vitalmend.stream.report.export import as_json as write
    elif csv:
        from vitalmend.stream.report.export import as_csv as write
    else:
        from vitalmend.stream.report.terminal import as_text as write

    period = Period.parse(start, end, settings.zone)
    filler = settings.build_filler()
    series = read_series(settings, files)
    wanted = [one for one in series if not SIGNALS[one.signal].context_only]
    if not wanted:
        raise InputError("spo2 and activity are context only, and have no burden to report")
    reports = build_reports(
        series, filler, settings.max_gap, period, settings.profile, settings.thresholds
    )
    if not reports:
        first = moment(min(int(one.times[0]) for one in wanted))
        last = moment(max(int(one.times[-1]) for one in wanted))
        raise InputError(f"no reading in that period: they run from {first:%F} to {last:%F}")

    reported = {(report.series.subject, report.series.signal) for report in reports}
    if absent := [one for one in wanted if (one.subject, one.signal) not in reported]:
        names = ", ".join(f"{printable(one.subject)} {one.signal}" for one in absent[:_NAMES_SHOWN])
        more = " ..." if len(absent) > _NAMES_SHOWN else ""
        click.echo(
            f"left out {len(absent):,} with no reading in the period: {names}{more}", err=True
        )
    sys.stdout.buffer.write(write(reports).encode())
    sys.stdout.buffer.flush()
