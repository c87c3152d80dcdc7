"""Alerts per patient-day under the default settings, on the public recordings.

    python -m benchmarks.alert_rates ../shared/data

Plays each recording through the engine and prints Markdown tables. An alert counts once, however
many messages it took, and not at all if it was retracted.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain, pairwise
from pathlib import Path

import click
import polars as pl

from vitalmend.agent.settings.engine import EngineSettings
from vitalmend.stream.inputs.files import read_files
from vitalmend.stream.inputs.recording import Recording
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.messages import Alert
from vitalmend.stream.offline.series import clean

GROUPS = {
    "Type 1": ["azt1d", "brist1d_open", "t1d_uom", "dutch_adolescents", "shanghai_t1dm"],
    "Type 2": ["shanghai_t2dm"],
    "Mostly no diabetes": ["big_ideas", "colas2019", "hall2018", "mss_phillips2023"],
    "ICU": ["challenge2009"],
}
SEVERITIES = ("info", "warning", "urgent")
SOON = (timedelta(minutes=15), timedelta(minutes=30))


@dataclass
class Tally:
    subjects: int = 0
    minutes: Counter[str] = field(default_factory=Counter)  # measured, by signal
    alerts: list[Alert] = field(default_factory=list)  # the last revision of each
    pages: list[Alert] = field(default_factory=list)

    def play(self, path: Path, engine: Engine, days: int) -> None:
        readings = read_files([path]).readings
        first = pl.col("time").min().over("subject")
        recording = Recording(readings.filter(pl.col("time") < first + timedelta(days)))
        self.subjects += recording.readings["subject"].n_unique()
        for series in clean(recording)[0]:
            self.minutes[series.signal] += int(series.cadences.sum())
        newest: dict[str, Alert] = {}
        paged: dict[str, float] = {}
        for batch in recording.batches():
            alerts = engine.process(batch, None).alerts
            newest |= {alert.id: alert for alert in alerts}
            self.pages += pages_of(alerts, paged)
        self.alerts += newest.values()


def pages_of(alerts: list[Alert], paged: dict[str, float] | None = None) -> list[Alert]:
    """By the documented rule: once for an event, and again only when it gets worse."""
    paged, pages = {} if paged is None else paged, []
    for alert in alerts:
        severity = SEVERITIES.index(alert.severity) - 0.5 * (alert.kind == "low_soon")
        if alert.live and severity > paged.get(alert.event, 0):
            paged[alert.event] = severity
            pages.append(alert)
    return pages


def name_of(alert: Alert) -> str:
    detail = alert.metric or (alert.signal if alert.kind == "signal_suspect" else "")
    return f"`{alert.kind}`" + (f", {detail}" if detail else "")


def by_name(alerts: list[Alert]) -> dict[str, list[Alert]]:
    named = defaultdict(list)
    for alert in alerts:
        named[name_of(alert)].append(alert)
    return dict(sorted(named.items()))


def standing(alerts: list[Alert]) -> list[Alert]:
    return [alert for alert in alerts if alert.state != "retracted"]


def pauses(alerts: list[Alert]) -> list[timedelta]:
    """The time from each recovery to the start of the stream's next alert of the same kind."""
    ordered = sorted(alerts, key=lambda alert: (alert.subject, alert.signal, alert.start))
    return [
        later.start - earlier.end
        for earlier, later in pairwise(ordered)
        if (earlier.subject, earlier.signal) == (later.subject, later.signal)
        and earlier.end is not None
        and earlier.end_reason == "recovered"
    ]


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    for cells in chain([header, ["---"] * len(header)], rows):
        click.echo(f"| {' | '.join(cells)} |")
    click.echo()


def print_rates(tallies: dict[str, Tally]) -> None:
    rates: dict[str, dict[str, str]] = defaultdict(dict)
    for group, tally in tallies.items():
        days = ", ".join(f"{n / 1440:,.0f} of {signal}" for signal, n in tally.minutes.items())
        click.echo(f"{group}: {tally.subjects} recordings; measured days: {days}\n")
        for name, alerts in by_name(standing(tally.alerts)).items():
            rates[name][group] = f"{sum(1440 / tally.minutes[a.signal] for a in alerts):.2f}"
        rates["Pages, by the rule"][group] = (
            f"{len(tally.pages) * 1440 / max(tally.minutes.values()):.2f}"
        )
    rows = [[name, *(rates[name].get(group, "") for group in tallies)] for name in sorted(rates)]
    print_table(["Per patient-day", *tallies], rows)


def print_flapping(alerts: list[Alert]) -> None:
    rows = []
    for name, own in by_name(alerts).items():
        if own[0].kind == "burden":
            continue
        kept = standing(own)
        between = pauses(kept)
        counts = [
            *(sum(pause < limit for pause in between) for limit in SOON),
            sum(alert.filled_minutes > 0 and alert.probability < 1 for alert in kept),
            len(own) - len(kept),
        ]
        rows.append([name, f"{len(own):,}", *(f"{count / len(own):.1%}" for count in counts)])
    soon = [f"Back in under {limit.seconds // 60} min" for limit in SOON]
    print_table(["Kind", "Alerts", *soon, "Rests on fills", "Retracted"], rows)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--days", default=30, show_default=True, help="From the start of each recording.")
def main(data: Path, days: int) -> None:
    settings = EngineSettings()
    models = settings.build_filler(), None, settings.build_forecaster()
    tallies = {group: Tally() for group in GROUPS}
    for group, names in GROUPS.items():
        for name in names:
            click.echo(name, err=True)
            engine = Engine(settings.engine_config(), *models)
            folder = data / ("icu" if group == "ICU" else "cgm")
            tallies[group].play(folder / f"{name}.parquet", engine, days)
    print_rates(tallies)
    print_flapping([alert for tally in tallies.values() for alert in tally.alerts])


if __name__ == "__main__":
    main()
