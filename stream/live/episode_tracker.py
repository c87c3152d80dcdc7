"""Keeps a stream's episodes true to its history as points are added, revised and dropped."""

from collections.abc import Callable

from vitalmend.stream.clinical.episodes import (
    Run,
    Runs,
    copied,
    distinct,
    end_all,
    is_beyond,
    open_runs,
)
from vitalmend.stream.clinical.rules import Rules
from vitalmend.stream.history.log import History
from vitalmend.stream.history.points import QUIET
from vitalmend.stream.live.episode_log import Change, Episode, EpisodeLog
from vitalmend.stream.live.episode_scan import Scan
from vitalmend.stream.messages import EndReason
from vitalmend.stream.time import FOREVER, NEVER

_POINTS_BEFORE_CHANGE = 4  # where a bookmark is left

Foreseen = Callable[[], int | None]


class EpisodeTracker(EpisodeLog):
    """Episodes are a function of the history, so a change is followed by scanning it again.

    That starts at the last point with no episode under way, or at the bookmark or the checkpoint,
    and stops at the first such point after the change.
    """

    __slots__ = ("bookmark", "checkpoint", "checkpoint_runs", "runs")

    def __init__(self) -> None:
        super().__init__()
        self.runs: Runs | None = {}  # after the newest point; None if they must be found again
        self.checkpoint = NEVER  # points up to this time are never scanned again
        self.checkpoint_runs: list[Run] = []
        # Inside a long episode, the runs at a recent time. It saves scanning from the start.
        self.bookmark: tuple[int, Runs] | None = None

    def follow_append(
        self, history: History, rules: Rules, since: int, foreseen: Foreseen
    ) -> list[Change]:
        """Follow what was added from time `since` on, which is after all that there was."""
        if self.runs is None:
            return self.follow_change(history, rules, since, FOREVER, False, foreseen)
        scan = Scan(history, rules, self.runs, since - 1)
        scan.to_end()
        if (
            not scan.ended
            and not scan.met_unfinished
            and self.are_open(runs := open_runs(scan.runs))
        ):
            return self.carry_on(rules, runs)
        return self._settle(history, rules, [], scan, False, foreseen)

    def follow_change(
        self, history: History, rules: Rules, since: int, until: int, late: bool, foreseen: Foreseen
    ) -> list[Change]:
        """Follow a change to the points from time `since` to `until`."""
        scan = self._scan_before(history, rules, since)
        after = scan.time
        bookmark = history.find(since) - _POINTS_BEFORE_CHANGE
        if bookmark > 0 and history.time_at(bookmark) > after:
            scan.through(history.time_at(bookmark))
            self.bookmark = (scan.time, copied(scan.runs.values())) if scan.runs else None
        stopped = scan.to_end(FOREVER if self.runs is None else until)
        before = self.take_closed(
            lambda _, start, closed_at: closed_at > after and start <= stopped
        )
        return self._settle(history, rules, before, scan, late, foreseen)

    def end_open(
        self, history: History, rules: Rules, latest: int, reason: EndReason
    ) -> list[Change]:
        """End whatever is under way, for good: no late reading reopens it."""
        self.freeze(history, rules, latest)
        ended = end_all(copied(self.checkpoint_runs), latest, reason)
        before, self.open, self.checkpoint_runs = self.open, [], []
        history.touch_chunk(latest)
        return self.reconcile(rules, before, ended, None, lambda: None)

    def freeze(self, history: History, rules: Rules, time: int) -> None:
        """Never judge the points up to `time`, the newest, again."""
        self._move_checkpoint(history, rules, time)
        self.runs = None

    def pass_over(self, history: History, rules: Rules, time: int) -> bool:
        """Get ready to lose the points before `time`. True if the checkpoint must be stored."""
        for episode in self.take_closed(lambda _, __, closed_at: closed_at <= time):
            history.touch_chunk(episode.closed_at)
        if time <= self.checkpoint:
            return False
        checkpoint, had_runs = self.checkpoint, bool(self.checkpoint_runs)
        self._move_checkpoint(history, rules, time)
        if had_runs or self.checkpoint_runs:
            return True
        self.checkpoint = checkpoint
        return False

    def _move_checkpoint(self, history: History, rules: Rules, time: int) -> None:
        bookmark = self.bookmark
        scan = self._scan_before(history, rules, time + 1)
        scan.through(time)
        self.checkpoint, self.checkpoint_runs = time, list(scan.runs.values())
        self.bookmark = bookmark if bookmark and bookmark[0] > time else None

    def _scan_before(self, history: History, rules: Rules, since: int) -> Scan:
        """A scan that stands as near as it can before time `since`."""
        if self.bookmark and self.bookmark[0] >= since:
            self.bookmark = None
        time, runs = self.checkpoint, self.checkpoint_runs
        if self.bookmark:
            time, runs = self.bookmark[0], list(self.bookmark[1].values())
        points = history.points
        for index in range(history.find(since) - 1, history.find(time + 1) - 1, -1):
            if points[index] & QUIET:
                self.bookmark = None
                return Scan(history, rules, {}, history.time_at(index))
        scan = Scan(history, rules, copied(runs), time)
        # One that ended just before may since have been resumed, and now perhaps is not.
        lingering = (run.previous or run for run in runs)
        scan.ended = [run for run in lingering if run.end != FOREVER]
        return scan

    def _settle(
        self,
        history: History,
        rules: Rules,
        before: list[Episode],
        scan: Scan,
        late: bool,
        foreseen: Foreseen,
    ) -> list[Change]:
        found = scan.ended
        if scan.reached_end:
            self.runs = None if scan.met_unfinished else scan.runs
            found = found + open_runs(scan.runs)
            before += self.open
            self.open = []
        if not before and not found:
            return []
        known = {(one.rule, one.start) for one in before}
        found = distinct(found)
        if sought := {(run.rule, run.start) for run in found} - known:
            before += self.take_closed(lambda rule, start, _: (rule, start) in sought)
        for time in [one.closed_at for one in before] + [run.closed_at for run in found]:
            if time != FOREVER:
                history.touch_chunk(time)

        def still_beyond(place: int) -> bool:
            _, level, kind = history.point_at(-1)
            return is_beyond(rules.rules[place], rules.edges[place], level, kind)

        return self.reconcile(rules, before, found, still_beyond if late else None, foreseen)
