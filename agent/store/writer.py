"""All that changes a store. Each method is one transaction, which is on disk when it returns."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import msgspec

from vitalmend.agent.store.folder import DATABASE, connect, store_errors
from vitalmend.stream.messages import Message

ROWS_AT_ONCE = 20_000  # deleted or searched in one transaction, so that readings need not wait

_encode = msgspec.json.Encoder().encode


@dataclass
class Draft:
    """What the next commit is to write. It outlives a commit that fails."""

    messages: list[tuple[str, str | None, bytes]] = field(default_factory=list)
    state: dict[tuple[str, str, str], bytes | None] = field(default_factory=dict)
    size: int = 0  # of the messages, in bytes

    def __bool__(self) -> bool:
        return bool(self.messages or self.state)

    def publish(self, by_topic: Mapping[str, list[Message]]) -> None:
        rows = [(t, one.subject, _encode(one)) for t, some in by_topic.items() for one in some]
        self.messages += rows
        self.size += sum(len(row[2]) for row in rows)

    def save(self, owner: str, subject: str, rows: Mapping[str, bytes | None]) -> None:
        """None deletes a row."""
        for key, value in rows.items():
            self.state[owner, subject, key] = value

    def drop(self, subject: str) -> None:
        self.messages = [row for row in self.messages if row[1] != subject]
        self.state = {place: value for place, value in self.state.items() if place[1] != subject}


class Writer:
    """For the holder of the store's lock. Its methods raise `OSError`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._database = connect(folder, create=True)
        with store_errors(folder):
            self.next_offset, self.next_message, self.last_input = self._database.execute(
                "SELECT next_offset, next_message, last_input FROM progress"
            ).fetchone()

    def close(self) -> None:
        self._database.close()

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self._folder.glob(f"{DATABASE}*"))

    def saved(
        self, owner: str, subject: str | None = None
    ) -> Iterator[tuple[str, dict[str, bytes]]]:
        """Each subject's rows of state."""
        only, values = ("", [owner]) if subject is None else ("AND subject = ?", [owner, subject])
        query = f"SELECT subject, key, value FROM state WHERE owner = ? {only} ORDER BY subject"
        with store_errors(self._folder):
            for name, rows in groupby(self._database.execute(query, values), itemgetter(0)):
                yield name, {key: value for _, key, value in rows}

    def commit(self, draft: Draft, now_ms: int, next_offset: int, last_input: bytes | None) -> None:
        numbered = enumerate(draft.messages, self.next_message)
        next_message, state = self.next_message + len(draft.messages), draft.state.items()
        with self._transaction() as database:
            # REPLACE, because a commit that reported a failure may have reached the disk.
            database.executemany(
                "REPLACE INTO messages VALUES (?, ?, ?, ?, CAST(? AS TEXT))",
                ((number, now_ms // 1000, *row) for number, row in numbered),
            )
            database.executemany(
                "INSERT INTO state VALUES (?, ?, ?, ?) "
                "ON CONFLICT (owner, subject, key) DO UPDATE SET value = excluded.value",
                ((*place, value) for place, value in state if value is not None),
            )
            database.executemany(
                "DELETE FROM state WHERE owner = ? AND subject = ? AND key = ?",
                (place for place, value in state if value is None),
            )
            database.execute(
                "UPDATE progress SET next_offset = ?, next_message = ?, last_input = ?",
                (next_offset, next_message, last_input),
            )
        self.next_offset, self.next_message = next_offset, next_message

    def expire(self, before_ms: int) -> bool:
        """Delete some of the messages stored before that time. True if none is left."""
        oldest = "SELECT id, stored_s FROM messages ORDER BY id LIMIT ?"
        last, count = None, 0
        with self._transaction() as database:
            for number, stored_s in database.execute(oldest, [ROWS_AT_ONCE]):
                if stored_s * 1000 >= before_ms:
                    break
                last, count = number, count + 1
            if last is not None:
                database.execute("DELETE FROM messages WHERE id <= ?", [last])
                database.execute("UPDATE progress SET expired_message = ?", [last])
        return count < ROWS_AT_ONCE

    def next_erasure(self) -> str | None:
        """A subject that `vitalmend forget` has asked to have erased."""
        with store_errors(self._folder):
            rows = self._database.execute("SELECT subject FROM erasures LIMIT 1").fetchall()
        return rows[0][0] if rows else None

    def erase_messages(self, subject: str, after: int) -> int | None:
        """Search some of the messages after that one. Returns how far, or None if few are left."""
        with self._transaction() as database:
            [(first,)] = database.execute("SELECT min(id) FROM messages WHERE id > ?", [after])
            if first is None or first + ROWS_AT_ONCE >= self.next_message:
                return None
            last: int = first + ROWS_AT_ONCE
            database.execute(
                "DELETE FROM messages WHERE id BETWEEN ? AND ? AND subject = ?",
                (first, last, subject),
            )
        return last

    def erase(self, subject: str, after: int = 0) -> None:
        """Delete the subject's state, and its messages after that one."""
        with self._transaction() as database:
            database.execute("DELETE FROM messages WHERE id > ? AND subject = ?", (after, subject))
            for table in ("state", "erasures"):
                database.execute(f"DELETE FROM {table} WHERE subject = ?", [subject])
            database.execute("UPDATE progress SET last_input = NULL")

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with store_errors(self._folder), self._database as database:
            database.execute("BEGIN IMMEDIATE")
            yield database
