"""Remembers each episode as it was published, so that a correction keeps its id."""

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, get_args

import msgspec

from vitalmend.stream.clinical.episodes import Run
from vitalmend.stream.clinical.rules import Rules
from vitalmend.stream.history.log import CHUNK_MS
from vitalmend.stream.messages import AlertState, EndReason
from vitalmend.stream.time import FOREVER, NEVER

END_REASONS: tuple[EndReason | None, ...] = (None, *get_args(EndReason))

_ROW = struct.Struct("<BqqqqqqqIIIiiBB???")
_SPAN = struct.Struct(f"<B8xq8xq{_ROW.size - 33}x")  # rule, start, closed_at


class Episode(msgspec.Struct, gc=False):
    rule: int
    born: int  # its start when it was first published; the id is made from this
    start: int
    end: int = FOREVER
    closed_at: int = FOREVER  # the time of the point that showed it to be over
    parent_born: int = NEVER
    event: int = NEVER
    paged_at: int = NEVER
    source: int = 0
    measured: int = 0  # in tenths of a minute
    filled: int = 0
    threshold: int = 0  # in hundredths of the default unit
    extreme: int = 0
    percent_sure: int = 100
    end_reason: int = 0  # its place in END_REASONS
    urgent: bool = False
    confirmed: bool = False  # it rests on measurements
    held: bool = False  # late data contradict it, and the next reading will decide


_PARENT, _SOURCE = map(Episode.__struct_fields__.index, ("parent_born", "source"))
Short = tuple[int, int, int, list[int | None], tuple[Any, ...]]


class Change(NamedTuple):
    state: AlertState
    episode: Episode


def packed(episodes: Iterable[Episode]) -> bytes:
    return b"".join([_ROW.pack(*msgspec.structs.astuple(one)) for one in episodes])


def unpacked(rows: bytes) -> list[Episode]:
    return [Episode(*row) for row in _ROW.iter_unpack(rows)]


def shortened(one: Episode) -> Short:
    """An open episode in few bytes, since it is stored again with every reading."""
    born, row = one.born, msgspec.structs.astuple(one)
    since = [None if time == NEVER else time - born for time in row[_PARENT:_SOURCE]]
    return one.rule, born, one.start - born, since, row[_SOURCE:]


def lengthened(short: Short) -> Episode:
    rule, born, start, since, rest = short
    parent, event, paged_at = (NEVER if time is None else born + time for time in since)
    return Episode(rule, born, born + start, FOREVER, FOREVER, parent, event, paged_at, *rest)


class EpisodeLog:
    __slots__ = ("closed", "open")

    def __init__(self) -> None:
        self.open: list[Episode] = []
        self.closed = b""  # packed

    def closing_chunks(self) -> list[int]:
        """For each row, the chunk of the history in which its episode was seen to end."""
        return [closed_at // CHUNK_MS for _, _, closed_at in _SPAN.iter_unpack(self.closed)]

    def rows_in(self, chunks: range, closing: list[int]) -> bytes:
        """The packed rows of these chunks, chunk by chunk, given `closing_chunks`."""
        places = sorted((its, n * _ROW.size) for n, its in enumerate(closing) if its in chunks)
        return b"".join([self.closed[at : at + _ROW.size] for _, at in places])

    def take_closed(self, wanted: Callable[[int, int, int], bool]) -> list[Episode]:
        """Remove and return the ended episodes for which `wanted(rule, start, closed_at)` holds."""
        chosen = [wanted(*span) for span in _SPAN.iter_unpack(self.closed)]
        if not any(chosen):
            return []
        rows = list(zip(self._rows(), chosen, strict=True))
        self.closed = b"".join([row for row, is_chosen in rows if not is_chosen])
        taken = unpacked(b"".join([row for row, is_chosen in rows if is_chosen]))
        return sorted(taken, key=lambda one: (one.rule, one.born))

    def _rows(self) -> Iterator[bytes]:
        return (self.closed[at : at + _ROW.size] for at in range(0, len(self.closed), _ROW.size))

    def are_open(self, runs: list[Run]) -> bool:
        """Whether these are just the episodes that were open, as after most readings."""
        return [(run.rule, run.start) for run in runs] == [(e.rule, e.start) for e in self.open]

    def carry_on(self, rules: Rules, runs: list[Run]) -> list[Change]:
        """What `reconcile` does with runs that `are_open`."""
        pairs = list(zip(runs, self.open, strict=True))
        return [
            Change("updated", episode)
            for run, episode in pairs
            if describe(episode, run, rules, self._parent_born(rules, run, pairs))
        ]

    def reconcile(
        self,
        rules: Rules,
        before: list[Episode],
        found: list[Run],
        still_beyond: Callable[[int], bool] | None,
        foreseen: Callable[[], int | None],
    ) -> list[Change]:
        """Replace the episodes `before` with those `found` over the same stretch.

        Late data clear no live alarm, so with them comes `still_beyond`, which says whether the
        newest reading is beyond a rule's threshold. `foreseen` gives the event of a `low_soon`.
        """
        matched = self._keep_live(before, found, still_beyond) if still_beyond else {}
        for same_start in (True, False):
            for number, run in enumerate(found):
                if before and number not in matched and (one := _claim(before, run, same_start)):
                    matched[number] = one
        changes = [Change("retracted", one) for one in before]

        episodes = [matched.get(number) for number in range(len(found))]
        if len(matched) < len(found):
            known = [*matched.values(), *self.open, *unpacked(self.closed)]
            for number, run in enumerate(found):
                if number not in matched:
                    episodes[number] = new = _new_episode(rules, run, known, before, foreseen)
                    known.append(new)
        pairs = [(run, one) for run, one in zip(found, episodes, strict=True) if one]
        for number, (run, episode) in enumerate(pairs):
            changed = describe(episode, run, rules, self._parent_born(rules, run, pairs))
            if run.end == FOREVER:
                self.open.append(episode)
            else:
                self.closed += packed([episode])
            if changed or number not in matched:
                state: AlertState = "updated" if number in matched else "started"
                changes.append(Change(state if run.end == FOREVER else "ended", episode))
        return changes

    def _keep_live(
        self, before: list[Episode], found: list[Run], still_beyond: Callable[[int], bool]
    ) -> dict[int, Episode]:
        """A live alarm stays with its rule's open episode or, failing one, is held as it is."""
        still_open = {run.rule: number for number, run in enumerate(found) if run.end == FOREVER}
        matched = {}
        for episode in [one for one in before if one.paged_at != NEVER and one.end == FOREVER]:
            if episode.rule in still_open:
                matched[still_open[episode.rule]] = episode
            elif episode.held or still_beyond(episode.rule):
                episode.held = True
                self.open.append(episode)
            else:
                continue
            before.remove(episode)
        return matched

    def _parent_born(self, rules: Rules, run: Run, pairs: list[tuple[Run, Episode]]) -> int:
        if not run.parent_start:
            return NEVER
        parent = (rules.parents[run.rule], run.parent_start)
        for other, episode in pairs:
            if (other.rule, other.start) == parent:
                return episode.born
        ended = (one for one in unpacked(self.closed) if (one.rule, one.start) == parent)
        return next((one.born for one in ended), NEVER)


def describe(episode: Episode, run: Run, rules: Rules, parent_born: int) -> bool:
    """Make `episode` say what `run` does. True if that changes its message."""
    rule, old = rules.rules[run.rule], msgspec.structs.replace(episode)
    episode.start, episode.end, episode.parent_born = run.start, run.end, parent_born
    episode.measured = (run.measured_ms + 3000) // 6000
    episode.filled = (run.filled_ms + 3000) // 6000
    episode.threshold, episode.extreme = round(run.threshold * 100), round(run.extreme * 100)
    episode.percent_sure, episode.source = round(run.probability * 100), run.source
    episode.end_reason = END_REASONS.index(run.end_reason)
    episode.confirmed = run.confirmed
    episode.urgent = rule.severity == "urgent" or (
        rule.urgent_from is not None and run.confirmed and run.extreme <= rule.urgent_from
    )
    changed = episode != old
    episode.closed_at, episode.held = run.closed_at, False
    return changed


def _new_episode(
    rules: Rules,
    run: Run,
    known: list[Episode],
    retracted: list[Episode],
    foreseen: Callable[[], int | None],
) -> Episode:
    """It joins the event of any episode on the same side of the range that it overlaps."""
    taken = {one.born for one in (*known, *retracted) if one.rule == run.rule}
    born = run.start
    while born in taken:
        born += 1
    low = rules.rules[run.rule].low
    overlapping = [
        (one.closed_at, one.event)
        for one in known
        if rules.rules[one.rule].low == low
        and one.start <= run.closed_at
        and run.start <= one.closed_at
    ]
    if overlapping:
        event = max(overlapping)[1]
    else:
        event = (foreseen() if low and run.end == FOREVER else None) or born
    return Episode(run.rule, born, run.start, run.end, run.closed_at, event=event)


def _claim(before: list[Episode], run: Run, same_start: bool) -> Episode | None:
    """Take the episode that `run` continues. Where several merge, the open one, else the first."""
    claimed = None
    for one in before:
        if one.rule == run.rule and (
            one.start == run.start if same_start else one.start <= run.end and run.start <= one.end
        ):
            claimed = one if claimed is None or one.end == FOREVER else claimed
    if claimed is not None:
        before.remove(claimed)
    return claimed
