"""A store's folder: its lock, its database, and the database's format."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vitalmend.stream.readings import InputError

FORMAT = 1
DATABASE = "store.sqlite"
_LOCK = "lock"
_APPLICATION_ID = int.from_bytes(b"vmnd")
_BUSY_S = 30

# Every reading adds to these topics. The index leaves them out, so it is seldom written.
BUSY_TOPICS = ("traces", "forecasts")
NOT_BUSY = f"topic NOT IN {BUSY_TOPICS}"

# Small pages, because a reading changes three of them, and an SD card wears with each byte.
_SCHEMA = f"""
PRAGMA page_size = 1024;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE progress (
    next_offset INTEGER NOT NULL,
    next_message INTEGER NOT NULL,
    expired_message INTEGER NOT NULL,
    last_input BLOB
);
INSERT INTO progress VALUES (0, 1, 0, NULL);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    stored_s INTEGER NOT NULL,
    topic TEXT NOT NULL,
    subject TEXT,
    json TEXT NOT NULL
);
CREATE INDEX seldom ON messages (id, topic) WHERE {NOT_BUSY};
CREATE TABLE state (
    owner TEXT NOT NULL,
    subject TEXT NOT NULL,
    key TEXT NOT NULL,
    value BLOB NOT NULL,
    UNIQUE (owner, subject, key)
);
CREATE TABLE erasures (subject TEXT PRIMARY KEY);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class InUseError(InputError):
    pass


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the store's only writer. The system lets go of the lock however the process ends."""
    descriptor = os.open(folder / _LOCK, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUseError(f"another vitalmend is using the store {folder}") from None
        yield
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file, and a store is a folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # A folder that holds other things keeps its mode. The files are private either way.
    ours = all(path.name.startswith((DATABASE, _LOCK)) for path in folder.iterdir())
    if ours and folder.stat().st_uid == os.getuid():
        folder.chmod(0o700)


def connect(folder: Path, *, create: bool = False) -> sqlite3.Connection:
    """Use it on one thread at a time. Only the holder of the lock may `create`."""
    path = folder / DATABASE
    if create:
        path.touch(0o600)
        path.chmod(0o600)  # SQLite gives its other files the same mode
    elif not path.is_file():
        raise InputError(f"{folder} is not a store: give the folder that `serve --store` has")
    with store_errors(folder):
        database = sqlite3.connect(path, _BUSY_S, isolation_level=None, check_same_thread=False)
        try:
            if create and not database.execute("SELECT 1 FROM sqlite_master").fetchall():
                database.executescript(_SCHEMA)
            _check_format(database, path)
            database.executescript(
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;"
                "PRAGMA journal_size_limit = 4194304; PRAGMA temp_store = MEMORY"
            )
        except BaseException:
            database.close()
            raise
    return database


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise InputError(f"{path} is not vitalmend's: name another folder")
    if (found := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
        raise InputError(
            f"the store has format {found}, and this version reads up to {FORMAT}: "
            "run the newer vitalmend that wrote it"
        )


@contextmanager
def store_errors(folder: Path) -> Iterator[None]:
    """A failure of the database is an `OSError` to everyone else."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise OSError(f"cannot use the store {folder}: {error}") from None
