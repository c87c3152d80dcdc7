"""`forget` from outside: it leaves an order for `serve`, or does the work if none is running."""

import logging
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from vitalmend.agent.store.folder import DATABASE, InUseError, connect, locked, store_errors
from vitalmend.agent.store.writer import Writer

log = logging.getLogger(__name__)

# Readings wait while the file is rewritten, so a larger one is rewritten only if `serve` is down.
LARGEST_LIVE_REWRITE = 200_000_000
_POLL_S = 0.1


def forget(folder: Path, subject: str, wait_s: float) -> bool:
    """False if `serve` has not done it in time. The order then stays in the store."""
    deadline = time.monotonic() + wait_s
    with closing(connect(folder)) as database, store_errors(folder):
        is_large = (folder / DATABASE).stat().st_size > LARGEST_LIVE_REWRITE
        database.execute("INSERT OR IGNORE INTO erasures VALUES (?)", [subject])
        while True:
            with suppress(InUseError), locked(folder):
                with closing(Writer(folder)) as writer:
                    writer.erase(subject)
                _rewrite(database, is_large)
                return True
            if not database.execute(
                "SELECT 1 FROM erasures WHERE subject = ?", [subject]
            ).fetchall():
                break
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_S)
        if is_large:
            log.warning(
                "the rows are deleted, but scraps of them may stay in unused parts of the file: "
                "to wipe those, stop `serve` and run this again"
            )
        else:
            _rewrite(database, is_large)
    return True


def _rewrite(database: sqlite3.Connection, is_large: bool) -> None:
    """SQLite zeroes a deleted row, but not the copies left by moving it from page to page."""
    if is_large:
        database.execute("PRAGMA temp_store = FILE")
    database.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
