"""`vitalmend report`"""

import sys
from pathlib import Path
from typing import Any

import click

import vitalmend
from vitalmend.agent.arguments import as_keywords, files_argument
from vitalmend.agent.library.options import FillSettings
from vitalmend.agent.settings.flags import with_settings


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
@click.option("--by", type=click.Choice(["day"]), help="A row for each calendar day.")
@click.option(
    "--display-unit", metavar="UNIT", help="Give the figures in this unit, such as mmol/L or °F."
)
@with_settings(FillSettings)
def command(
    files: tuple[Path, ...], json: bool, csv: bool, html: bool, settings: FillSettings, **own: Any
) -> None:
    """Burden per subject and signal, measured and with fills, on standard output."""
    if json + csv + html > 1:
        raise click.UsageError("choose one of --json, --csv and --html")
    text = vitalmend.report(
        files,
        form="json" if json else "csv" if csv else "html" if html else "text",
        **own,
        **as_keywords(settings),
    )
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
