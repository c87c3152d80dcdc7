"""Takes the episode rules over a history: its trace, and the readings aside of it."""

from collections.abc import Iterator

from vitalmend.models.durations import MINUTE_MS
from vitalmend.stream.clinical.episodes import Point, Run, Runs, advance
from vitalmend.stream.clinical.rules import Rules
from vitalmend.stream.history.log import History
from vitalmend.stream.history.points import DECLARED, QUIET, cadence_of
from vitalmend.stream.history.samples import NEAR_COPY, ON_TRACE, STANDBY, Sample
from vitalmend.stream.signals import AVERAGED, FILLED, MISSING
from vitalmend.stream.time import FOREVER, NEVER

_POINTS_TO_TRUST_CADENCE = 3


class Scan:
    """It stands after everything up to `time`, and marks the quiet points that it passes."""

    def __init__(self, history: History, rules: Rules, runs: Runs, time: int) -> None:
        self.runs, self.time = runs, time
        self.ended: list[Run] = []
        self.reached_end = self.met_unfinished = False
        self._history, self._rules = history, rules
        self._index = history.find(time + 1)
        self._aside: Iterator[Sample] = iter(())
        if history.aside:
            self._aside = history.aside.samples(time + 1, FOREVER)
        self._next_aside = next(self._aside, None)

    def through(self, time: int) -> None:
        self._pass_points(self._history.find(time + 1), FOREVER)
        self._pass_aside(time)
        self.time = time

    def to_end(self, until: int = FOREVER) -> int:
        """Returns where it stopped, if after `until` it met a point that was and is quiet."""
        stopped = self._pass_points(len(self._history.points), until)
        if stopped == FOREVER:
            self._pass_aside(FOREVER)
            self.reached_end = True
        return stopped

    def _pass_points(self, stop: int, until: int) -> int:
        history, rules, runs = self._history, self._rules, self.runs
        points, several = history.points, history.has_several_sources
        previous = history.time_at(self._index - 1) if self._index else NEVER
        for index in range(self._index, stop):
            packed, self._index = points[index], index
            time, level, kind = history.point_at(index)
            minute = self._pass_aside(time) if self._next_aside else None
            quiet = True
            if runs or 0 < kind < FILLED or not rules.calm_from <= level <= rules.calm_to:
                point = Point(time, time - previous, cadence_of(packed), level, kind)
                if FILLED <= kind < MISSING:
                    point.interval = history.interval_at(time, level)
                if index < _POINTS_TO_TRUST_CADENCE:
                    point.sure_of_cadence = history.trimmed or bool(packed & DECLARED)
                if history.sources:
                    point.source = history.source_at(time)
                self._judge(point, minute, several)
                quiet = not runs and not point.unfinished
            previous = time
            if quiet != bool(packed & QUIET):
                points[index] = packed ^ QUIET
                history.touch(time)
            elif quiet and time > until:
                return time
        self._index = max(self._index, stop)
        return FOREVER

    def _pass_aside(self, time: int) -> Sample | None:
        """Judge what is aside up to `time`. Returns the details of the trace's minute there."""
        history, minute = self._history, None
        while (one := self._next_aside) and one.time <= time:
            self._next_aside = next(self._aside, None)
            if one.role == ON_TRACE:
                minute = one
            elif one.role >= NEAR_COPY and history.points:
                point = Point(one.time, 0, one.cadence, round(one.level, 2), one.kind)
                point.source, point.only_if_beyond = one.source, one.role != STANDBY
                point.elapsed = one.cadence * MINUTE_MS
                if one.role != STANDBY:
                    before = max(self._index - 1, 0)
                    point.cadence = cadence_of(history.points[before])
                    point.elapsed = abs(one.time - history.time_at(before))
                is_minute = one.kind == AVERAGED
                self._judge(point, one if is_minute else None, history.has_several_sources)
        return minute

    def _judge(self, point: Point, minute: Sample | None, several: bool) -> None:
        history = self._history
        if several and history.sources:
            lag = history.sources.lag_ms(point.source)
            point.stands_ms = point.cadence * MINUTE_MS * 3 // 2 + lag
        if minute is not None and history.aside:
            point.extremes = round(minute.lowest, 2), round(minute.highest, 2)
            newest = max(history.time_at(-1), history.aside.newest)
            if minute.time // MINUTE_MS == newest // MINUTE_MS:
                point.unfinished = point.only_if_beyond = self.met_unfinished = True
        self.ended += advance(self.runs, self._rules, point)
