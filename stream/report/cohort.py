"""Everyone's reports in one order and one set of units, with what was left out of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import polars as pl

from vitalmend.stream.clinical.review import urgency
from vitalmend.stream.inputs.recording import Recording
from vitalmend.stream.messages import Rejected
from vitalmend.stream.offline.series import Series
from vitalmend.stream.readings import InputError
from vitalmend.stream.report.reports import Report, Reporter
from vitalmend.stream.signals import SIGNALS, unit_spelled
from vitalmend.stream.text import natural_order
from vitalmend.stream.time import moment


@dataclass(frozen=True)
class Cohort:
    reports: list[Report]  # of those who most need a call first
    absent: list[tuple[str, str]]  # each subject and signal with no reading in the period

    @property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(report.subject for report in self.reports))

    def in_units(self, chosen: Collection[str], as_recorded: bool) -> "Cohort":
        """Each signal in one unit: a chosen one, else the commonest recorded, else its default."""
        recorded: dict[str, Counter[str]] = defaultdict(Counter)
        for report in self.reports:
            recorded[report.signal.name][report.series.unit] += 1

        def shown(report: Report) -> Report:
            signal, counts = report.signal, recorded[report.signal.name]
            units = [unit for unit in (signal.unit, signal.other_unit) if unit]
            unit = max(units, key=lambda unit: (unit in chosen, as_recorded and counts[unit]))
            return replace(report, unit=unit, by_day=list(map(shown, report.by_day)))

        return replace(self, reports=list(map(shown, self.reports)))


def build_cohort(
    recording: Recording, series: Sequence[Series], rejected: Sequence[Rejected], reporter: Reporter
) -> Cohort:
    wanted = [one for one in series if not SIGNALS[one.signal].context_only]
    if not wanted:
        raise InputError(f"{series[0].signal} is context only, and has no burden to report")
    by_subject: dict[str, list[Series]] = defaultdict(list)
    for one in series:
        by_subject[one.subject].append(one)

    context = [name for name, signal in SIGNALS.items() if signal.context_only]
    rows = recording.readings.lazy().remove(pl.col("signal").is_in(context))
    skipped, people = _skipped_rows(rejected), []
    for subject, first, last, origins in _extents(rows).iter_rows():
        if subject in by_subject:
            # A row that names nobody may have been anyone's in its file.
            own = (skipped[who, origin] for who in (subject, None) for origin in origins)
            counts = dict(sum(own, Counter()).most_common())
            reports = reporter.reports(by_subject[subject], first, last)
            people.append([replace(report, skipped=counts) for report in reports])
    if not any(people):
        since = moment(min(int(one.times[0]) for one in wanted))
        until = moment(max(int(one.times[-1]) for one in wanted))
        raise InputError(f"no reading in that period: they run from {since:%F} to {until:%F}")

    reports = [report for own in sorted(filter(None, people), key=_worst_first) for report in own]
    reported = {(report.subject, report.signal.name) for report in reports}
    streams = set(rows.select("subject", "signal").unique().collect().iter_rows())
    return Cohort(reports, sorted(streams - reported, key=lambda one: (natural_order(one[0]), one)))


def units_named(text: str | None) -> list[str]:
    """The units of `--display-unit`."""
    known = [u for s in SIGNALS.values() if s.other_unit for u in (s.unit, s.other_unit)]
    units = [unit_spelled(word) or "" for word in str(text).split(",")] if text else []
    if not set(units) <= set(known):
        raise InputError(f"--display-unit takes one or more of {', '.join(dict.fromkeys(known))}")
    return units


def _extents(rows: pl.LazyFrame) -> pl.DataFrame:
    """Each subject's first and last time, and files. A row of zeros still shows the monitor ran."""
    time = pl.col("time").dt.epoch("ms")
    extents = rows.group_by("subject").agg(
        first=time.min(), last=time.max(), origins=pl.col("origin").unique()
    )
    return extents.collect()


def _skipped_rows(rejected: Sequence[Rejected]) -> dict[tuple[str | None, str], Counter[str]]:
    """By subject and file. A row with several unusable values counts once for each reason."""
    counts: dict[tuple[str | None, str], Counter[str]] = defaultdict(Counter)
    for subject, origin, reason, _ in {(r.subject, r.origin, r.reason, r.offset) for r in rejected}:
        counts[subject, origin][reason] += 1
    return counts


def _worst_first(reports: Sequence[Report]) -> tuple[tuple[int, float], tuple[list[str], str]]:
    return min(urgency(report.review) for report in reports), natural_order(reports[0].subject)
