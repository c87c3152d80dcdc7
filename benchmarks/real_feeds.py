"""Missed lows and pages per day, when the same people come through different feeds.

    python -m benchmarks.real_feeds ../shared/data

The engine runs with a clock and timers, as in a worker, on default settings. Whether a low was open
or over is judged here from the readings alone, and not by the engine's rules.
"""

from bisect import bisect_right, insort
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, timedelta
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path

import click
import polars as pl
from msgspec.structs import replace

from benchmarks.alert_rates import pages_of, print_table
from vitalmend.agent.settings.engine import EngineSettings
from vitalmend.models.durations import HOUR_MS, MINUTE_MS
from vitalmend.stream.live.engine import Engine
from vitalmend.stream.messages import Alert
from vitalmend.stream.readings import Arrival, Reading, position_of
from vitalmend.stream.time import milliseconds

URGENT = 54
ALLOWED_WAIT_MS = 90_000
_SURELY_OPEN_MS = 10 * MINUTE_MS  # no recovery is shorter
_SURELY_OVER_MS = 15 * MINUTE_MS

Feed = list[tuple[int, Reading]]  # one person's readings, each with the clock at its arrival


@dataclass
class Outcome:
    alerts: list[Alert] = field(default_factory=list)  # every message
    open_lows: int = 0  # arrivals after which an urgent low was open
    missed: int = 0  # of those, the ones with no live urgent_low within 90 seconds
    paged_when_over: int = 0
    false_silences: int = 0  # no_data while the sensor was in fact reading


def play(engine: Engine, feed: Feed, batch: int | None = None) -> Outcome:
    """What arrives at one time is one batch, or batches of the size `batch`."""
    outcome, known, live, offset = Outcome(), defaultdict(list), set(), 0
    paged: set[str] = set()
    owed_by: list[int] = []

    def hear(alerts: list[Alert]) -> None:
        outcome.alerts += alerts
        for alert in (alert for alert in alerts if alert.kind == "urgent_low"):
            (live.add if alert.live else live.discard)(alert.id)
            if alert.live and alert.id not in paged:
                paged.add(alert.id)
                outcome.paged_when_over += all(map(_is_over, known.values()))
        if live:
            owed_by.clear()

    def wait(until: int) -> None:
        while (due := engine.next_timer()) is not None and due < until:
            outcome.missed += sum(by < due for by in owed_by)
            owed_by[:] = [by for by in owed_by if by >= due]
            hear(engine.tick(due).alerts)
        outcome.missed += sum(by < until for by in owed_by)
        owed_by[:] = [by for by in owed_by if by >= until]

    for now, group in groupby(sorted(feed, key=itemgetter(0)), itemgetter(0)):
        wait(now)
        readings = [reading for _, reading in group]
        for first in range(0, len(readings), batch or len(readings)):
            arrivals = []
            for reading in readings[first : first + (batch or len(readings))]:
                insort(known[reading.source], (milliseconds(reading.time), reading.value))
                arrivals.append(Arrival(reading, position_of(offset), "feed", offset))
                offset += 1
            hear(engine.process(arrivals, now).alerts)
        if _is_open(known, now):
            outcome.open_lows += 1
            owed_by += [now + ALLOWED_WAIT_MS] * (not live)
        else:
            owed_by.clear()  # the rest of its burst has come
    wait(now + ALLOWED_WAIT_MS + 1)
    outcome.false_silences = _false_silences(outcome.alerts, feed)
    return outcome


def _is_open(known: dict, now: int) -> bool:
    newest = max(own[-1][0] for own in known.values())
    recent = (one for own in known.values() for one in own[-50:])
    is_low = any(value < URGENT and newest - time < _SURELY_OPEN_MS for time, value in recent)
    return is_low and now - newest < 6 * HOUR_MS - ALLOWED_WAIT_MS


def _is_over(own: list[tuple[int, float]]) -> bool:
    """Whether a source's last low is followed by an unbroken quarter of an hour above it."""
    low = next((n for n in reversed(range(len(own))) if own[n][1] < URGENT), None)
    if low is None:
        return True
    times = [time for time, _ in own[low:]]
    usual = min((b - a for a, b in pairwise(times) if b - a > MINUTE_MS // 2), default=0)
    unbroken = all(b - a <= 1.4 * usual for a, b in pairwise(times))
    return len(times) > 4 and unbroken and times[-1] - times[1] >= _SURELY_OVER_MS


def _false_silences(alerts: list[Alert], feed: Feed) -> int:
    """Those where a sensor did read within 20 minutes of the last reading that was known."""
    times = sorted(milliseconds(reading.time) for _, reading in feed)
    starts = {alert.id: milliseconds(alert.start) for alert in alerts if alert.kind == "no_data"}
    following = ((start, bisect_right(times, start)) for start in starts.values())
    return sum(n < len(times) and times[n] - start <= 20 * MINUTE_MS for start, n in following)


def recordings(path: Path, days: int, source: str | None = None) -> dict[str, list[Reading]]:
    table = pl.read_parquet(path).drop_nulls("glucose").filter(pl.col("glucose") >= 34)
    table = table.filter(pl.col("time") < pl.col("time").min().over("subject") + timedelta(days))
    people = defaultdict(list)
    for subject, time, value in table.sort("time").select("subject", "time", "glucose").iter_rows():
        people[subject].append(
            Reading(subject, "glucose", time.replace(tzinfo=UTC), value, source=source)
        )
    return people


def punctual(readings: list[Reading]) -> Feed:
    return [(milliseconds(reading.time) + 5000, reading) for reading in readings]


def bursty(readings: list[Reading]) -> Feed:
    """Once an hour, an hour late, and newest first."""
    hours = (milliseconds(reading.time) // HOUR_MS for reading in readings)
    return [((hour + 2) * HOUR_MS, one) for hour, one in zip(hours, readings, strict=True)][::-1]


def _row(name: str, feeds: list[Feed], new_engine: Callable[[], Engine]) -> list[str]:
    totals, days = Counter(), 0.0
    for feed in feeds:
        outcome = play(new_engine(), feed)
        days += len({milliseconds(one.time) // (15 * MINUTE_MS) for _, one in feed}) * 15 / 1440
        pages = pages_of(outcome.alerts)
        live = {alert.id: alert.kind for alert in outcome.alerts if alert.live}
        totals.update(live.values())
        totals.update(pages=len(pages), urgent=sum(page.severity == "urgent" for page in pages))
        totals.update(missed=outcome.missed, open=outcome.open_lows, over=outcome.paged_when_over)
        totals.update(false=outcome.false_silences)
    counts = [f"{totals[key]:,}" for key in ("over", "urgent_low", "hypo_l2")]
    rates = [f"{totals[key] / days:.2f}" for key in ("pages", "urgent", "false")]
    return [name, f"{days:,.0f}", f"{totals['missed']} of {totals['open']:,}", *counts, *rates]


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--days", default=14, show_default=True, help="From the start of each recording.")
def main(data: Path, days: int) -> None:
    settings = EngineSettings()
    models = settings.build_filler(), None, settings.build_forecaster()
    dexcom, libre, azt1d = (
        recordings(data / "cgm" / f"{name}.parquet", days, name)
        for name in ("cgmacros_dexcom", "cgmacros_libre", "azt1d")
    )
    both = [punctual(dexcom[subject] + libre[subject]) for subject in dexcom]
    feeds = {
        "CGMacros, Dexcom: punctual": list(map(punctual, dexcom.values())),
        "CGMacros, Dexcom: bursty": list(map(bursty, dexcom.values())),
        "CGMacros, Libre: punctual": list(map(punctual, libre.values())),
        "CGMacros, both sensors": both,
        "CGMacros, both with no `source`": [
            [(now, replace(one, source=None)) for now, one in feed] for feed in both
        ],
        "AZT1D: punctual": list(map(punctual, azt1d.values())),
        "AZT1D: bursty": list(map(bursty, azt1d.values())),
    }
    header = ["Feed", "Days", "Open lows missed", "Paged when over", "`urgent_low`", "`hypo_l2`"]
    header += ["Pages a day", "Urgent a day", "False `no_data` a day"]
    rows = (
        _row(name, own, lambda: Engine(settings.engine_config(), *models))
        for name, own in feeds.items()
    )
    print_table(header, rows)


if __name__ == "__main__":
    main()
