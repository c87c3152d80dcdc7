"""The records of one partition of the compacted state topic.

A worker that takes a partition writes a claim, whose offset becomes its *epoch*. Every key that it
writes holds that epoch, so compaction never lets a stalled former owner replace one of them. The
first time that it touches a subject it writes the subject whole, and a reader takes each subject's
highest epoch. A subject that is dropped has no highest epoch, so the owner first moves all the
others to its own and writes a *floor*, which voids every lower epoch for good.

A subject that is too large for one record batch is moved in several, and its new epoch is marked
*unfinished* until the last.

A *checkpoint* says how far the input has been read, for when Kafka has dropped the group's offsets.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import msgspec

from vitalmend.agent.kafka.clients import SetupError
from vitalmend.agent.kafka.outbox import BATCH_BYTES, Record

FORMAT = 1
_VERSION = str(FORMAT)
CLAIM: Record = (b"%d|claim" % FORMAT, b"claim")

# It has no epoch, since a stalled worker's late one only makes its reader repeat some input.
_CHECKPOINT_KEY = b"%d|-1|checkpoint|" % FORMAT

_UNFINISHED = "unfinished"  # in place of a part's name

Parts = dict[str, bytes]


class Checkpoint(msgspec.Struct, frozen=True):
    group: str = ""
    position: int = 0  # all input before this offset is in the state
    witness: tuple[int, int] | None = None  # an input record's offset and timestamp
    checked_from: int = -1  # where the state log began when alerts were last checked against it

    def record(self) -> Record:
        return _CHECKPOINT_KEY, msgspec.json.encode(self)


def _key(epoch: int, part: str, subject: str) -> bytes:
    return f"{FORMAT}|{epoch}|{part}|{subject}".encode()


def _floor_key(epoch: int) -> bytes:
    return _key(epoch, "floor", "")


def _move_in_steps(epoch: int, subject: str, parts: Parts) -> list[Record]:
    """However few of these are written, a reader sees the new epoch whole or not at all."""
    marker = _key(epoch, _UNFINISHED, subject)
    whole = [(_key(epoch, part, subject), value) for part, value in parts.items()]
    return [(marker, b"unfinished"), *whole, (marker, None)]


class StateReader:
    """Folds a partition's records, in order. Holds only what compaction would keep."""

    def __init__(self) -> None:
        self._latest: dict[bytes | None, bytes | None] = {}

    def read(self, records: Iterable[Record]) -> None:
        self._latest.update(records)

    @property
    def checkpoint(self) -> Checkpoint:
        try:
            return msgspec.json.decode(self._latest.get(_CHECKPOINT_KEY) or b"", type=Checkpoint)
        except msgspec.DecodeError:
            return Checkpoint()

    def finish(self, epoch: int) -> tuple[dict[str, Parts], "StateWriter", list[Record]]:
        """Each subject's parts, a writer for `epoch`, and the records that tidy the log."""
        by_subject = self._take_parts()
        floors = by_subject.pop("", {}).keys()
        floor = max(floors, default=-1)
        subjects, inherited, moves = {}, {}, []
        void = [_floor_key(lower) for lower in floors if lower < floor]
        while by_subject:
            subject, epochs = by_subject.popitem()
            finished = [old for old, parts in epochs.items() if _UNFINISHED not in parts]
            if finished and (highest := max(finished)) >= floor:
                subjects[subject] = epochs[highest]
                if highest == max(epochs):
                    inherited[subject] = highest, tuple(epochs.pop(highest))
                else:  # the rest of that move may still come, and must then find a higher epoch
                    moves += _move_in_steps(epoch, subject, epochs[highest])
            void += [_key(old, part, subject) for old, parts in epochs.items() for part in parts]
        tombstones: list[Record] = [(key, None) for key in void]
        return subjects, StateWriter(epoch, floor, inherited), moves + tombstones

    def _take_parts(self) -> dict[str, dict[int, Parts]]:
        """By subject and epoch. The floors have the subject ""."""
        latest, self._latest = self._latest, {}
        by_subject: dict[str, dict[int, Parts]] = defaultdict(lambda: defaultdict(dict))
        for key, value in latest.items():
            if value is not None and key not in (CLAIM[0], _CHECKPOINT_KEY):
                epoch, part, subject = _parse_key(key or b"")
                by_subject[subject][epoch][part] = value
        return by_subject


def _parse_key(key: bytes) -> tuple[int, str, str]:
    try:
        version, epoch, part, subject = key.decode().split("|", 3)
        if version == _VERSION:
            return int(epoch), sys.intern(part), subject  # subjects share their parts' names
    except ValueError:
        pass
    if (found := key.partition(b"|")[0]).isdigit() and int(found) > FORMAT:
        raise SetupError(
            f"the state topic has format {int(found)} and this worker knows only {FORMAT}: "
            "run a newer vitalmend"
        )
    raise SetupError(
        "the state topic holds records of another program: choose another --topic-prefix"
    )


@dataclass
class StateWriter:
    """Turns the engine's changes into records, for a worker that has claimed `epoch`."""

    epoch: int
    floor: int
    inherited: dict[str, tuple[int, tuple[str, ...]]]  # the epoch and parts of those not yet moved

    def write(
        self,
        changes: Mapping[str, Mapping[str, bytes | None]],
        snapshot: Callable[[str], Parts],
        dropped: Iterable[str] = (),
    ) -> tuple[list[Record], list[int]]:
        """The records, and the indices before which a record batch may end."""
        records: list[Record] = []
        breaks: list[int] = []
        if dropped and self.floor < self.epoch:
            self._raise_floor(records, breaks, snapshot, frozenset(dropped))
        prefix = f"{FORMAT}|{self.epoch}|"
        for subject, parts in changes.items():
            breaks.append(len(records))
            if subject in self.inherited:
                self._move(records, breaks, subject, snapshot(subject))
                continue
            for part, value in parts.items():
                records.append((f"{prefix}{part}|{subject}".encode(), value))
        return records, breaks

    def _raise_floor(
        self,
        records: list[Record],
        breaks: list[int],
        snapshot: Callable[[str], Parts],
        dropped: frozenset[str],
    ) -> None:
        for subject in self.inherited.keys() - dropped:
            breaks.append(len(records))
            self._move(records, breaks, subject, snapshot(subject))
        breaks.append(len(records))
        records.append((_floor_key(self.epoch), b"floor"))
        if self.floor >= 0:
            records.append((_floor_key(self.floor), None))
        self.floor = self.epoch

    def _move(self, records: list[Record], breaks: list[int], subject: str, parts: Parts) -> None:
        old_epoch, old_parts = self.inherited.pop(subject)
        if sum(map(len, parts.values())) > BATCH_BYTES:
            steps = _move_in_steps(self.epoch, subject, parts)
            breaks += range(len(records) + 1, len(records) + len(steps))
            records += steps
        else:
            records += [(_key(self.epoch, part, subject), parts[part]) for part in parts]
        records += [(_key(old_epoch, part, subject), None) for part in old_parts]
