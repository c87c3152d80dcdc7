"""Keeps a stream's episodes true to its history as points are added, revised and dropped."""

import copy
from typing import NamedTuple

from vitalmend.stream.clinical.episodes import Run, Runs, advance, end_all, is_beyond
from vitalmend.stream.clinical.rules import Rules
from vitalmend.stream.history.log import KIND, QUIET, History, cadence_of
from vitalmend.stream.live.episode_ids import Change, Entry, Ledger
from vitalmend.stream.messages import EndReason
from vitalmend.stream.signals import FILLED, MISSING
from vitalmend.stream.time import FOREVER, NEVER


class News(NamedTuple):
    """The reading that caused a change, unless it came late."""

    time: int
    fresh: bool


class Follower(Ledger):
    """Episodes are a function of the history, so a change is followed by reading it again.

    That starts at the last point with no episode under way, or at the checkpoint, and stops at
    the first such point after the change.
    """

    __slots__ = ("checkpoint", "checkpoint_runs", "runs")

    def __init__(self) -> None:
        super().__init__()
        self.runs: Runs | None = {}  # after the newest point; None if they must be found again
        self.checkpoint = NEVER  # points up to this time are never read again
        self.checkpoint_runs: list[Run] = []

    def follow_newest(
        self, history: History, rules: Rules, first: int, news: News | None
    ) -> list[Change]:
        """Follow the points appended from index `first` on."""
        if self.runs is None:
            return self.follow_change(history, rules, history.time_at(first), FOREVER, news)
        ended, _ = _read(history, rules, self.runs, first, len(history.points))
        return self._settle(history, rules, [], ended, self.runs, news)

    def follow_change(
        self, history: History, rules: Rules, since: int, until: int, news: News | None
    ) -> list[Change]:
        """Follow a change to the points from time `since` to `until`."""
        first, runs = self._resume_point(history, since)
        after = max(history.time_at(first - 1) if first else NEVER, self.checkpoint)
        stop_after = FOREVER if self.runs is None else until
        ended, stopped = _read(history, rules, runs, first, len(history.points), stop_after)
        before = self.take_closed(lambda start, closed_at: closed_at > after and start <= stopped)
        for entry in before:
            history.touch_chunk(entry.closed_at)
        if stopped != FOREVER:
            return self._settle(history, rules, before, ended, None, news)
        self.runs = runs
        return self._settle(history, rules, before, ended, runs, news)

    def end_open(self, history: History, rules: Rules, reason: EndReason) -> list[Change]:
        """End whatever is under way, for good: no late reading reopens it."""
        self.freeze(history, rules)
        runs = {run.rule: run for run in self.checkpoint_runs}
        ended, self.checkpoint_runs = end_all(runs, self.checkpoint, reason), []
        return self._settle(history, rules, [], ended, runs, News(self.checkpoint, False))

    def freeze(self, history: History, rules: Rules) -> None:
        """Never judge the points so far again."""
        newest = history.time_at(-1)
        first, runs = self._resume_point(history, newest + 1)
        _read(history, rules, runs, first, len(history.points))
        self.runs, self.checkpoint, self.checkpoint_runs = None, newest, list(runs.values())

    def pass_over(self, history: History, rules: Rules, anchor: int) -> bool:
        """Get ready to lose the points before index `anchor`. True if the checkpoint moved."""
        time = history.time_at(anchor)
        for entry in self.take_closed(lambda _, closed_at: closed_at <= time):
            history.touch_chunk(entry.closed_at)
        if time <= self.checkpoint:
            return False
        first, runs = self._resume_point(history, time + 1)
        _read(history, rules, runs, first, anchor + 1)
        if not runs and not self.checkpoint_runs:
            return False
        self.checkpoint, self.checkpoint_runs = time, list(runs.values())
        return True

    def _resume_point(self, history: History, since: int) -> tuple[int, Runs]:
        points, floor = history.points, history.find(self.checkpoint + 1)
        for index in range(history.find(since), floor, -1):
            if points[index - 1] & QUIET:
                return index, {}
        return floor, {run.rule: copy.deepcopy(run) for run in self.checkpoint_runs}

    def _settle(
        self,
        history: History,
        rules: Rules,
        before: list[Entry],
        found: list[Run],
        runs: Runs | None,
        news: News | None,
    ) -> list[Change]:
        """`runs` is None where the reading stopped short of the newest point."""
        if runs is not None:
            before += self.open
            self.open = []
            found += [runs[place] for place in sorted(runs) if runs[place].open]
        if not before and not found:
            return []
        for run in found:
            if run.closed_at != FOREVER:
                history.touch_chunk(run.closed_at)

        def still_beyond(place: int) -> bool:
            index = history.find(news.time) if news else -1
            level, kind = history.level_at(index), history.points[index] & KIND
            return is_beyond(rules.rules[place], rules.edges[place], level, kind)

        return self.reconcile(rules, before, found, news and news.fresh, still_beyond)


def _read(
    history: History, rules: Rules, runs: Runs, first: int, stop: int, until: int = FOREVER
) -> tuple[list[Run], int]:
    """Advance `runs` over points, marking the quiet ones.

    Returns the episodes that ended, and the time at which it stopped if it came, after `until`, to
    a point that was quiet and still is.
    """
    ended: list[Run] = []
    points = history.points
    previous = history.time_at(first - 1) if first else NEVER
    for index in range(first, stop):
        point = points[index]
        time, level, kind = history.time_at(index), history.level_at(index), point & KIND
        if runs or 0 < kind < FILLED or not rules.calm_from <= level <= rules.calm_to:
            interval = history.interval_at(time, level) if FILLED <= kind < MISSING else None
            ended += advance(
                runs, rules, time, time - previous, cadence_of(point), level, kind, interval
            )
        previous = time
        if bool(runs) == bool(point & QUIET):
            points[index] = point ^ QUIET
            history.touch(time)
        elif time > until and not runs:
            return ended, time
    return ended, FOREVER
