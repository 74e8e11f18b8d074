"""The embedded ledger, for commands that only look."""

import sqlite3
import threading
from pathlib import Path

from headrace_resources.ledger.sqlite import SqliteLedger


class ReadOnlySqliteLedger(SqliteLedger):
    """Leaves the file's tables and journal mode as they are. SQLite refuses any write."""

    def __init__(self, path: Path) -> None:
        self.url = str(path)
        self._guard = threading.Lock()
        self._database = sqlite3.connect(path, timeout=120, check_same_thread=False)
        # Unlike `mode=ro`, this can still open a file whose writer was killed.
        self._database.execute("pragma query_only = on")
