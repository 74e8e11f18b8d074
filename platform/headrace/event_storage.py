"""The embedded instance's storage. It extends private classes of Dagster, which is therefore pinned.

The SQLite event log keeps its connections open. The stock storage builds an engine and compiles its SQL anew
for each statement, which costs more than all else in a run that records a few hundred partitions and checks.
"""

import json
import logging
import sys
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import sqlalchemy
from dagster import DagsterInstance, EventLogEntry
from dagster._core.event_api import EventHandlerFn
from dagster._core.instance.ref import InstanceRef
from dagster._core.storage.compute_log_manager import CapturedLogContext, ComputeIOType
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher
from dagster._core.storage.event_log.sqlite.consolidated_sqlite_event_log import (
    ConsolidatedSqliteEventLogStorage,
)
from dagster._core.storage.local_compute_log_manager import LocalComputeLogManager
from dagster._serdes import ConfigurableClassData

from headrace_resources import notices

_BUSY_SECONDS = 120


class PooledEventLogStorage(ConsolidatedSqliteEventLogStorage):
    @cached_property
    def _engine(self) -> sqlalchemy.Engine:
        url = sqlalchemy.URL.create("sqlite", database=self.get_db_path())  # type: ignore[no-untyped-call]
        engine = sqlalchemy.create_engine(url, connect_args={"timeout": _BUSY_SECONDS}, max_overflow=-1)
        # With a WAL, a power cut can then cost the last events, but cannot damage the file.
        sqlalchemy.event.listen(engine, "connect", lambda raw, _: raw.execute("pragma synchronous = normal"))
        return engine

    @cached_property
    def _storing(self) -> threading.local:
        return threading.local()

    @contextmanager
    def _connect(self) -> Iterator[sqlalchemy.Connection]:
        if connection := getattr(self._storing, "connection", None):
            yield connection
        else:
            with self._engine.begin() as connection:
                yield connection

    @cached_property
    def _found(self) -> set[str]:
        """The stock storage inspects its tables anew for each event. Migrations only add to them."""
        return set()

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._found and super().has_table(table_name):
            self._found.add(table_name)
        return table_name in self._found

    def _has_asset_key_col_on_connection(self, conn: sqlalchemy.Connection, column_name: str) -> bool:
        if column_name not in self._found and super()._has_asset_key_col_on_connection(conn, column_name):
            self._found.add(column_name)
        return column_name in self._found

    def store_event(self, event: EventLogEntry) -> None:
        """The event and its indexes commit together, with one flush to disk in place of three."""
        with self._connect() as connection:
            self._storing.connection = connection
            try:
                super().store_event(event)
            finally:
                self._storing.connection = None

    # The stock watcher waits for the database file to change, but open connections write to its WAL.
    @cached_property
    def _watcher(self) -> SqlPollingEventWatcher:
        return SqlPollingEventWatcher(self)

    def watch(self, run_id: str, cursor: str | None, callback: EventHandlerFn) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: EventHandlerFn) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
        self._engine.dispose()


class NoticeLogManager(LocalComputeLogManager):
    """A run's stdout is dbt's log and Headrace's notices. Capturing the real one would cost two processes."""

    @classmethod
    def from_config_value(
        cls, inst_data: ConfigurableClassData | None, config_value: Any
    ) -> "NoticeLogManager":
        return cls(inst_data=inst_data, **config_value)  # The stock method names its own class.

    @contextmanager
    def capture_logs(self, log_key: Sequence[str]) -> Generator[CapturedLogContext, None, None]:
        with self.open_log_stream(log_key, ComputeIOType.STDOUT) as file:

            def write(level: int, message: str) -> None:
                if level != logging.INFO:
                    print(f"{datetime.now(UTC):%H:%M:%S}  {message}", file=file, flush=True)

            with notices.listening(write):
                yield CapturedLogContext(log_key)
        Path(self.complete_artifact_path(log_key)).touch()  # type: ignore[no-untyped-call]


class EmbeddedInstance(DagsterInstance):
    """Named by `instance_class`, the one setting that can pick a storage without an absolute path."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        if "dagster._daemon.daemon" in sys.modules:  # Commands do not wait for that import.
            from headrace.sensor_loop import quicken

            quicken()

    @classmethod
    def config_schema(cls) -> Mapping[str, Any]:
        return {}

    @staticmethod
    def config_defaults(base_dir: str) -> Mapping[str, ConfigurableClassData | None]:
        stock = InstanceRef.config_defaults(base_dir)
        events = ConfigurableClassData(
            __name__, PooledEventLogStorage.__name__, json.dumps({"base_dir": f"{base_dir}/history"})
        )
        parts = {"run_storage": stock["run_storage"], "schedule_storage": stock["schedule_storage"]}
        parts["event_log_storage"] = events
        composite = json.dumps({name: part._asdict() for name, part in parts.items() if part})
        storage = ConfigurableClassData("dagster._core.storage.legacy_storage", "CompositeStorage", composite)
        logs = ConfigurableClassData(
            __name__, NoticeLogManager.__name__, json.dumps({"base_dir": f"{base_dir}/storage"})
        )
        return {**stock, **parts, "storage": storage, "compute_logs": logs}
