"""Reads a store's messages, whether or not `serve` is running on it."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from vitalmend.agent.store.folder import BUSY_TOPICS, NOT_BUSY, connect, store_errors

_AT_ONCE = 2000


class Stored(NamedTuple):
    id: int  # rises, and is never used again
    topic: str
    json: bytes


class Reader:
    """Each read is short, so that a slow reader never keeps the writer's log from being reused."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._database = connect(folder)

    def close(self) -> None:
        self._database.close()

    def span(self) -> tuple[int, int]:
        """The id of the last message that has expired, and that of the newest."""
        with store_errors(self._folder):
            query = "SELECT expired_message, next_message - 1 FROM progress"
            [(expired, newest)] = self._database.execute(query)
        return expired, newest

    def read(
        self, topics: Collection[str], subject: str | None, after: int, until: int
    ) -> tuple[list[Stored], int]:
        """The next few messages with ids in (`after`, `until`], and the id that it has reached."""
        table, wanted = "messages", f"topic IN ({', '.join('?' * len(topics))})"
        if set(topics).isdisjoint(BUSY_TOPICS):
            table, wanted = "messages INDEXED BY seldom", f"{wanted} AND {NOT_BUSY}"
        with store_errors(self._folder):
            rows = self._database.execute(
                f"SELECT id, topic, CAST(json AS BLOB), subject FROM {table} "
                f"WHERE id > ? AND id <= ? AND {wanted} ORDER BY id LIMIT {_AT_ONCE}",
                (after, until, *topics),
            ).fetchall()
        reached = rows[-1][0] if len(rows) == _AT_ONCE else until
        return [Stored(*row[:3]) for row in rows if subject in (None, row[3])], reached

    def pages(
        self, topics: Collection[str], subject: str | None, after: int, until: int
    ) -> Iterator[list[Stored]]:
        while after < until:
            page, after = self.read(topics, subject, after, until)
            yield page
