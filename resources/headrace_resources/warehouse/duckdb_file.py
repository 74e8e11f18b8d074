"""Opens the warehouse's file, waiting while another process holds it."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from headrace_resources.duckdb_sql import literal, quote
from headrace_resources.errors import HeadraceError, UsageError
from headrace_resources.notices import notify

# One core writes each row group, and a checkpoint merges small ones up to this size. At the default of
# 122,880 a day's work runs on one core, and a daily load of 10,000 rows is rewritten three or four times.
_ROW_GROUP_ROWS = 16_384
_TAKEN_NAMES = {"raw", "staging", "intermediate", "marts", "main", "temp", "system"}


def require_usable_name(path: Path) -> None:
    """DuckDB names the database after the file, and dbt does not escape that name."""
    name = path.name.lstrip(".").partition(".")[0]
    if name.lower() in _TAKEN_NAMES or "'" in name:
        raise UsageError(
            f"warehouse.path: the file cannot be named {path.name}, since DuckDB or dbt would misread "
            "that in SQL; use a name such as warehouse.duckdb"
        )


def _create(path: Path) -> None:
    """DuckDB cannot open a file whose creation was cut short, so it appears only when whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"new_{path.name}")
    for leftover in (partial, Path(f"{path}.wal")):
        leftover.unlink(missing_ok=True)
    duckdb.connect(partial).close()
    partial.replace(path)


def _when_free(
    path: Path, wait_seconds: float, opening: Callable[[], DuckDBPyConnection]
) -> DuckDBPyConnection:
    deadline, told = time.monotonic() + wait_seconds, False
    while True:
        try:
            return opening()
        except duckdb.IOException as error:
            if "lock" not in str(error):
                raise
            found = re.search(r"held in (.*?\(PID \d+\))", str(error))
            holder = found[1] if found else "another program"
        if time.monotonic() >= deadline:
            raise HeadraceError(f"{path} is held by {holder}; close it there and try again")
        if not told:
            notify(f"Waiting for {path}, which is held by {holder}.")
            told = True
        time.sleep(0.1)


def switch_to(connection: DuckDBPyConnection, path: Path, wait_seconds: float) -> DuckDBPyConnection:
    """Puts the file in place of the connection's database. Only `attach` takes a row group size."""
    [(before,)] = connection.sql("select current_database()").fetchall()
    connection.execute(f"attach ':memory:' as _start; use _start; detach {quote(before)}")
    attach = f"attach {literal(str(path))} (row_group_size {_ROW_GROUP_ROWS})"
    _when_free(path, wait_seconds, lambda: connection.execute(attach))
    [(name,)] = connection.sql(
        "select database_name from duckdb_databases() where path is not null"
    ).fetchall()
    return connection.execute(f"use {quote(name)}; detach _start")


def connect(path: Path, options: dict[str, Any], wait_seconds: float, *, write: bool) -> DuckDBPyConnection:
    """To a reader, a file that does not exist yet is an empty database."""
    if write:
        if not path.exists():
            _create(path)
        return switch_to(
            duckdb.connect(config=options | {"temp_directory": f"{path}.tmp"}), path, wait_seconds
        )
    if not path.exists():
        return duckdb.connect(config=options)
    return _when_free(path, wait_seconds, lambda: duckdb.connect(path, True, options))
