"""Takes an erased person out of what Headrace wrote to Dagster's history and run logs.

Dagster can only delete whole runs, so this edits its tables with SQL. It leaves a team's own rows alone.
"""

import json
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from dagster import AssetKey, DagsterEventType, DagsterInstance, EventLogEntry, RunsFilter, deserialize_value

from headrace.ownership import is_own, is_own_step, own_instigators, own_steps
from headrace.run_logs import is_headraces_own, log_bucket, log_folder
from headrace.runs import run_records
from headrace_assets.erasure.traces import Redactor, redact_logs
from headrace_resources.sqlite_files import compact
from headrace_resources.stores import Store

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
_DOWNLOADS_AT_ONCE = 10
# The checks that sensors record, also on assets that no run has built yet.
_SENSORS_CHECKS = {"unmatched", "fresh", "builds", "loads", "lag"}


class _OwnHistory:
    """Says which stored rows and log files are Headrace's."""

    def __init__(self, instance: DagsterInstance) -> None:
        self._instance = instance
        runs = [record.dagster_run for record in run_records(instance, RunsFilter())]
        self._runs = {run.run_id: run for run in runs}
        self._whole = {run.run_id for run in runs if is_own(instance, run)}
        self._shared = {
            run.run_id for run in runs if run.run_id not in self._whole and own_steps(instance, run)
        }
        self._backfills = {self._runs[run_id].tags.get("dagster/backfill") for run_id in self._whole}
        states = own_instigators(instance, runs)
        self._instigators = {state.selector_id for state in states}
        self._tick_logs = {(state.repository_selector.repository_name, state.name) for state in states}
        # What a deleted run leaves behind names no owner, so the instance's settings decide.
        self._has_leftovers = is_headraces_own(instance.compute_log_manager)

    def is_foreign_run(self, run_id: str) -> bool:
        return run_id in self._runs and run_id not in self._whole and run_id not in self._shared

    def _has_step(self, run_id: str, step_key: str | None) -> bool:
        if run_id in self._shared:  # An event of the whole run can quote the failure of any step.
            return step_key is None or step_key in own_steps(self._instance, self._runs[run_id])
        return run_id in self._whole

    def _has_asset(self, key: AssetKey) -> bool | None:
        """Whether the step that last set out to build it is Headrace's. None if there was none."""
        planned = self._instance.get_latest_planned_materialization_info(key)
        events = planned and self._instance.all_logs(
            planned.run_id, DagsterEventType.ASSET_MATERIALIZATION_PLANNED
        )
        for entry in events or ():
            if entry.get_dagster_event().asset_key == key:
                return self._has_step(entry.run_id, entry.get_dagster_event().step_key)
        return None

    def _has_event(self, entry: EventLogEntry) -> bool:
        if entry.run_id in self._runs:
            return self._has_step(entry.run_id, entry.step_key)
        # A sensor recorded it, or its run began or was deleted after the runs were listed.
        details: Any = entry.dagster_event and entry.dagster_event.event_specific_data
        key = getattr(details, "asset_key", None) or (entry.dagster_event and entry.dagster_event.asset_key)
        if key and (is_own_asset := self._has_asset(key)) is not None:
            return is_own_asset
        if run := self._instance.get_run_by_id(entry.run_id):
            return is_own_step(self._instance, run, entry.step_key)
        return self._has_leftovers or getattr(details, "check_name", None) in _SENSORS_CHECKS

    def has_row(self, table: str, body: str) -> bool:
        if table == "daemon_heartbeats":  # They hold recent errors, whose tracebacks name the package.
            return "headrace" in body
        row: Any = deserialize_value(body)
        if table == "bulk_actions":
            return row.backfill_id in self._backfills
        if table in ("jobs", "instigators", "job_ticks"):
            return row.selector_id in self._instigators
        return self._has_event(getattr(row, "event_log_entry", row))

    def has_log(self, path: Sequence[str]) -> bool:
        """`path` is `<run>/compute_logs/<file>` or `<repository>/<sensor or schedule>/<file>`."""
        if len(path) != 3:
            return False
        if path[1] != "compute_logs":
            return (path[0], path[1]) in self._tick_logs
        run_id, file_key = path[0], path[2].partition(".")[0]
        if run_id not in self._shared:
            return run_id in self._whole or (run_id not in self._runs and self._has_leftovers)
        captures = self._instance.all_logs(run_id, DagsterEventType.LOGS_CAPTURED)
        return any(
            self._has_step(run_id, step_key)
            for capture in (entry.get_dagster_event().logs_captured_data for entry in captures)
            if capture.file_key == file_key
            for step_key in capture.step_keys
        )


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


def _redact_table(database: sql.Connection, name: str, redactor: Redactor, own: _OwnHistory) -> bool:
    number, body = sql.column("id", sql.Integer), sql.column(_COLUMNS[name], sql.Text)
    table = sql.table(name, number, body)
    page, last, changed = sql.select(number, body).order_by(number).limit(_PAGE_ROWS), 0, False
    while rows := database.execute(page.where(number > last)).all():
        for last, text in rows:
            redacted = _redacted_json(text, redactor) if text and redactor.may_change(text) else text
            if redacted != text and own.has_row(name, text):
                # The daemon may have written the row meanwhile; the next pass sees that.
                database.execute(table.update().where(number == last, body == text).values({body: redacted}))
                changed = True
    return changed


def _wait_for_ticks(database: sql.Connection) -> None:
    """Waits for the sensors that are running now, because each will write back the cursor that it read."""
    last = database.scalar(sql.text("select max(id) from job_ticks"))
    running = sql.text("select count(*) from job_ticks where status = 'STARTED' and id <= :last")
    deadline = time.monotonic() + _LONGEST_TICK_SECONDS
    while database.scalar(running, {"last": last}) and time.monotonic() < deadline:
        time.sleep(0.2)


def _redact_database(url: sql.URL, redactor: Redactor, own: _OwnHistory) -> None:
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
        while tables := [name for name in tables if _redact_table(database, name, redactor, own)]:
            changed.update(tables)
            if "instigators" in tables:
                _wait_for_ticks(database)
                tables = ["jobs", "instigators", "job_ticks"]
        for name in () if is_sqlite else sorted(changed):
            database.exec_driver_sql(f"vacuum full {name}")
    if is_sqlite:
        compact(Path(url.database or ""))


def _databases(instance: DagsterInstance, own: _OwnHistory) -> Iterator[sql.URL]:
    storages: list[Any] = [instance.event_log_storage, instance.run_storage, instance.schedule_storage]
    for storage in storages:
        with (getattr(storage, "index_connection", None) or storage.connect)() as connection:
            url = connection.engine.url
        if url.get_backend_name() == "sqlite":  # Dagster's stock storage has a file for each run.
            files = Path(url.database or "").parent.glob("*.db")
            yield from (url.set(database=str(file)) for file in files if not own.is_foreign_run(file.stem))
        else:
            yield url


def _redact_object(bucket: Store, redactor: Redactor, path: str) -> None:
    with suppress(FileNotFoundError), bucket.local_copy(path) as copy:
        before = copy.read_bytes()
        redact_logs([copy], redactor)
        if (after := copy.read_bytes()) != before:
            with bucket.writing(path) as file:
                file.write_bytes(after)


def redact_history(instance: DagsterInstance, redactor: Redactor) -> None:
    own = _OwnHistory(instance)
    for url in set(_databases(instance, own)):
        _redact_database(url, redactor, own)
    if folder := log_folder(instance.compute_log_manager):
        files = [file for file in folder.glob("*/*/*") if own.has_log(file.relative_to(folder).parts)]
        redact_logs(files, redactor)
    if bucket := log_bucket(instance.compute_log_manager):
        paths = [entry.path for entry in bucket.list() if own.has_log(entry.path.split("/"))]
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            list(pool.map(partial(_redact_object, bucket, redactor), paths))
