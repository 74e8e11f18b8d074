"""Clears a SQLite file of deleted text, which it keeps in free pages and in any WAL."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from headrace_resources.errors import HeadraceError

_BUSY_SECONDS = 120


def compact(path: Path) -> None:
    """Rewrites the file with only what is live. Other processes may have the database open."""
    deadline = time.monotonic() + _BUSY_SECONDS
    with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as database:
        try:
            database.execute("vacuum")
        except sqlite3.OperationalError as error:
            raise HeadraceError(f"cannot compact {path}: {error}") from None
        # It does not wait for another connection's checkpoint.
        while database.execute("pragma wal_checkpoint(truncate)").fetchone()[0]:
            if time.monotonic() > deadline:
                raise HeadraceError(f"cannot compact {path} while another program reads it; close it there")
            time.sleep(0.1)
