"""Takes an erased person out of Dagster's history. Dagster can only delete whole runs, so this uses SQL."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from dagster import DagsterInstance

from headrace_assets.erasure.traces import Redactor, redact_logs
from headrace_resources.sqlite_files import compact

# The tables, and their columns of JSON that can hold a message.
_COLUMNS = {
    "event_logs": "event",
    "asset_check_executions": "evaluation_event",
    "asset_keys": "last_materialization",
    "bulk_actions": "body",
    "daemon_heartbeats": "body",
    "jobs": "job_body",
    "instigators": "instigator_body",
    "job_ticks": "tick_body",
}
# Only messages change, so that an id such as `7` or `update` leaves names and numbers alone.
_MESSAGES = {"text", "md_str", "message", "user_message", "description", "skip_reason", "cause"}
_PAGE_ROWS = 2000
_LONGEST_TICK_SECONDS = 60


def _redacted(node: Any, redactor: Redactor, key: str = "") -> Any:
    match node:
        case dict():
            return {name: _redacted(value, redactor, name) for name, value in node.items()}
        case list():
            return [_redacted(value, redactor, key) for value in node]
        case str() if key == "cursor" and node.startswith("{"):
            return _redacted_json(node, redactor)
        case str() if key in _MESSAGES:
            return redactor(node)
    return node


def _redacted_json(text: str, redactor: Redactor) -> str:
    try:
        found = json.loads(text)
    except ValueError:
        return text
    return text if (redacted := _redacted(found, redactor)) == found else json.dumps(redacted)


def _redact_table(database: sql.Connection, name: str, redactor: Redactor) -> bool:
    number, body = sql.column("id", sql.Integer), sql.column(_COLUMNS[name], sql.Text)
    table = sql.table(name, number, body)
    page, last, changed = sql.select(number, body).order_by(number).limit(_PAGE_ROWS), 0, False
    while rows := database.execute(page.where(number > last)).all():
        for last, text in rows:
            if text and redactor.may_change(text) and (redacted := _redacted_json(text, redactor)) != text:
                # The daemon may have written the row meanwhile; the next pass sees that.
                database.execute(table.update().where(number == last, body == text).values({body: redacted}))
                changed = True
    return changed


def _wait_for_ticks(database: sql.Connection) -> None:
    """A sensor that is running now will write back the cursor that it read."""
    last = database.scalar(sql.text("select max(id) from job_ticks"))
    running = sql.text("select count(*) from job_ticks where status = 'STARTED' and id <= :last")
    deadline = time.monotonic() + _LONGEST_TICK_SECONDS
    while database.scalar(running, {"last": last}) and time.monotonic() < deadline:
        time.sleep(0.2)


def _redact_database(url: sql.URL, redactor: Redactor) -> None:
    is_sqlite = url.get_backend_name() == "sqlite"
    engine = sql.create_engine(
        url,
        isolation_level="AUTOCOMMIT",
        poolclass=sql.NullPool,
        connect_args={"timeout": 120} if is_sqlite else {},
    )
    with engine.connect() as database:
        tables = [name for name in _COLUMNS if sql.inspect(database).has_table(name)]
        changed: set[str] = set()
        while tables := [name for name in tables if _redact_table(database, name, redactor)]:
            changed.update(tables)
            if "instigators" in tables:
                _wait_for_ticks(database)
                tables = ["jobs", "instigators", "job_ticks"]
        for name in () if is_sqlite else sorted(changed):
            database.exec_driver_sql(f"vacuum full {name}")
    if is_sqlite:
        compact(Path(url.database or ""))


def _databases(instance: DagsterInstance) -> Iterator[sql.URL]:
    storages: list[Any] = [instance.event_log_storage, instance.run_storage, instance.schedule_storage]
    for storage in storages:
        with (getattr(storage, "index_connection", None) or storage.connect)() as connection:
            url = connection.engine.url
        if url.get_backend_name() == "sqlite":  # Dagster's stock storage has a file for each run.
            yield from (url.set(database=str(file)) for file in Path(url.database or "").parent.glob("*.db"))
        else:
            yield url


def redact_history(instance: DagsterInstance, redactor: Redactor) -> None:
    for url in set(_databases(instance)):
        _redact_database(url, redactor)
    storage = Path(instance.storage_directory())
    redact_logs([*storage.glob("*/compute_logs"), Path(instance.root_directory, "logs")], redactor)
