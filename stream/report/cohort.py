"""Everyone's reports in one order and one set of units, with what was left out of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product
from operator import attrgetter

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

_CONTEXT = [name for name, signal in SIGNALS.items() if signal.context_only]

_Skipped = dict[tuple[str | None, str], Counter[str]]  # rows by subject and file, then by reason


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
            recorded[report.signal.name][report.unit] += 1

        def shown(report: Report) -> Report:
            signal, counts = report.signal, recorded[report.signal.name]
            units = [unit for unit in (signal.unit, signal.other_unit) if unit]
            unit = max(units, key=lambda unit: (unit in chosen, as_recorded and counts[unit]))
            return replace(report, unit=unit, by_day=list(map(shown, report.by_day)))

        return replace(self, reports=list(map(shown, self.reports)))


def build_cohort(
    groups: Iterable[tuple[Recording, Sequence[Series], Sequence[Rejected]]], reporter: Reporter
) -> Cohort:
    """Each group has whole subjects: their rows, their series, and what was skipped."""
    people: list[list[Report]] = []
    streams: set[tuple[str, str]] = set()
    ends: list[int] = []
    skipped: _Skipped = defaultdict(Counter)
    files: dict[str, list[str]] = {}
    for recording, series, rejected in groups:
        _count_rows(rejected, skipped)
        own = {subject: list(its) for subject, its in groupby(series, attrgetter("subject"))}
        for subject, first, last, signals, origins in _extents(recording).iter_rows():
            files[subject] = origins
            streams.update((subject, signal) for signal in signals)
            ends += first, last
            if reports := subject in own and reporter.reports(own[subject], first, last):
                people.append(reports)
    if not streams:
        raise InputError(f"{' and '.join(_CONTEXT)} is context only, and has no burden to report")
    if not people:
        since, until = moment(min(ends)), moment(max(ends))
        raise InputError(f"no reading in that period: they run from {since:%F} to {until:%F}")

    def with_skipped(report: Report) -> Report:
        # A row that names nobody may have been anyone's in its file.
        places = product((report.subject, None), files[report.subject])
        counts = sum((skipped[place] for place in places), Counter(report.skipped))
        return replace(report, skipped=dict(counts.most_common()))

    reports = [with_skipped(report) for one in sorted(people, key=_worst_first) for report in one]
    streams -= {(report.subject, report.signal.name) for report in reports}
    return Cohort(reports, sorted(streams, key=lambda one: (natural_order(one[0]), one)))


def units_named(text: str | None) -> list[str]:
    """The units of `--display-unit`."""
    known = [u for s in SIGNALS.values() if s.other_unit for u in (s.unit, s.other_unit)]
    units = [unit_spelled(word) or "" for word in str(text).split(",")] if text else []
    if not set(units) <= set(known):
        raise InputError(f"--display-unit takes one or more of {', '.join(dict.fromkeys(known))}")
    return units


def _extents(recording: Recording) -> pl.DataFrame:
    """Each subject's first and last time, signals and files. Zeros too show that a monitor ran."""
    time = pl.col("time").dt.epoch("ms")
    rows = recording.readings[["subject", "signal", "time", "origin"]]
    rows = rows.remove(pl.col("signal").is_in(_CONTEXT))
    ends = time.min().alias("first"), time.max().alias("last")
    return rows.group_by("subject").agg(*ends, pl.col("signal", "origin").unique())


def _count_rows(rejected: Sequence[Rejected], skipped: _Skipped) -> None:
    """A row with several unusable values counts once for each reason."""
    rows = dict.fromkeys((one.subject, one.origin, one.reason, one.offset) for one in rejected)
    for subject, origin, reason, _ in rows:
        skipped[subject, origin][reason] += 1


def _worst_first(reports: Sequence[Report]) -> tuple[tuple[int, float], tuple[list[str], str]]:
    return min(urgency(report.review) for report in reports), natural_order(reports[0].subject)
