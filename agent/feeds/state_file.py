"""The file in which feeds onto Kafka keep their positions between runs."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import msgspec

from vitalmend.agent.feeds.polling import rows_of
from vitalmend.stream.readings import InputError

STATE_FORMAT = 2

Feed = tuple[str, str]  # its name and its subject


class Witness(msgspec.Struct, frozen=True):
    """The last record that was sent. The positions hold only while the broker still has it."""

    partition: int
    offset: int
    checksum: int


class SavedFeed(msgspec.Struct):
    feed: str
    subject: str
    rows: dict[str, str]


class State(msgspec.Struct):
    format: int
    topic: str
    witness: Witness | None = None
    feeds: list[SavedFeed] = []


class _Version(msgspec.Struct):
    format: int


class _FirstFormat(msgspec.Struct):
    """One Nightscout site, and no witness."""

    feed: str
    handled: list[tuple[float, str]] = []


def load_state(path: Path | None, topic: str, feeds: Collection[Feed]) -> State:
    """The positions of `feeds`. Those of people who are no longer followed are left behind."""
    if path is None:
        return State(STATE_FORMAT, topic)
    if not path.exists():  # a path that cannot be written is an error now, not later
        save_state(State(STATE_FORMAT, topic), path)
    try:
        text = path.read_bytes()
        version = msgspec.json.decode(text, type=_Version).format
        if version == 1:
            state = _migrated(msgspec.json.decode(text, type=_FirstFormat), topic, feeds)
        else:
            state = msgspec.json.decode(text, type=State)
    except (msgspec.DecodeError, ValueError):
        state = None
    if state is None or state.format != STATE_FORMAT:
        raise InputError(f"{path} is not a state file of this version: name another")
    ours = [saved for saved in state.feeds if (saved.feed, saved.subject) in feeds]
    if state.topic != topic or (state.feeds and not ours):
        raise InputError(f"{path} is for another site, subject or topic: name another")
    state.feeds = ours
    return state


def _migrated(old: _FirstFormat, topic: str, feeds: Collection[Feed]) -> State:
    sent = defaultdict[float, frozenset[str]](frozenset)
    for date, mark in old.handled:
        sent[date] |= {mark}
    rows = {key: row.decode() for key, row in rows_of(sent).items()}
    named = [(name, who) for name, who in feeds if old.feed == f"{name} as {who} to {topic}"]
    name, subject = named[0] if named else (old.feed, "")
    return State(STATE_FORMAT, topic, None, [SavedFeed(name, subject, rows)])


def save_state(state: State, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.new")
    draft.touch(mode=0o600)  # it holds readings
    with draft.open("wb") as file:
        file.write(msgspec.json.encode(state))
        file.flush()
        os.fsync(file.fileno())  # or a power cut could leave an empty file in the old one's place
    draft.replace(path)
