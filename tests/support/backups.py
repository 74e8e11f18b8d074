"""Backups of a project's parts, as a user would take and restore them while nothing runs."""

import shutil
import tempfile
from pathlib import Path

LAKE, LEDGER, WAREHOUSE, PUBLISHED = "lake", "ledger.sqlite", "warehouse.duckdb", "serve.duckdb.files"


def _copy(source, target):
    if source.is_dir():
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy(source, target)


def backup(root, *parts):
    """Returns a function that puts back the parts that it is given, or all."""
    data, kept = root / "data/dev", Path(tempfile.mkdtemp(prefix="backup-", dir=root))
    for part in parts:
        _copy(data / part, kept / part)

    def restore(*chosen):
        for part in chosen or parts:
            if part == WAREHOUSE:
                (data / f"{WAREHOUSE}.wal").unlink(missing_ok=True)
            _copy(kept / part, data / part)

    return restore
