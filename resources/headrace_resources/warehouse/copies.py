"""Copies of a warehouse in scratch space, in which `plan` and `diff` try a change while the real one goes on.

A `WarehouseCopies` has two: `before` stays as the real one was, and `after` gets the change.
"""

import shutil
import socket
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from headrace_resources.config.warehouse import BigQuerySettings, DuckDBSettings
from headrace_resources.digests import digest
from headrace_resources.duckdb_sql import literal, quote
from headrace_resources.errors import HeadraceError
from headrace_resources.project import Project
from headrace_resources.warehouse import Warehouse
from headrace_resources.warehouse.bigquery import BigQueryWarehouse
from headrace_resources.warehouse.duckdb import DuckDBWarehouse

Tables = set[tuple[str, str]]
Purpose = Literal["plan", "diff"]
# Starts the name of every copy's datasets, after the environment's prefix.
_TRIAL = "__trial"


class WarehouseCopies(ABC):
    before: Warehouse
    after: Warehouse

    @abstractmethod
    def copy_rows(self, needed: Tables, compared: Tables) -> None:
        """Gives `after` at least the needed tables, and `before` at least the compared."""

    @abstractmethod
    def copy_shapes(self, needed: Tables, with_rows: Tables) -> None:
        """Gives `after` at least the needed tables, all but a few of them empty."""

    @abstractmethod
    def earlier(self, schema: str, table: str) -> str:
        """How a query on `after` names a table of `before`. Call it within a session of `after`."""

    @abstractmethod
    def drop(self) -> None: ...

    def bytes_read_by(self, select: str) -> int | None:
        """What a select on `after` would be billed for on the real tables. None if that is not known."""
        return None


def _duckdb_folder(path: Path, purpose: Purpose) -> Path:
    return path.with_name(f"{path.name}.{purpose}")


class _DuckDBCopies(WarehouseCopies):
    """A reader of DuckDB's file blocks its writer, so the file is copied, and not read in place."""

    before: DuckDBWarehouse
    after: DuckDBWarehouse

    def __init__(self, real: DuckDBWarehouse, settings: DuckDBSettings, purpose: Purpose) -> None:
        self._real, self._folder = real, _duckdb_folder(real.path, purpose)
        # The same file name, because compiled SQL names the database after it.
        self.before = DuckDBWarehouse(self._folder / "before" / real.path.name, settings)
        self.after = DuckDBWarehouse(self._folder / "after" / real.path.name, settings)

    @staticmethod
    def _copy(source: Path, target: Path) -> None:
        """In another process, since closing the file in this one would drop DuckDB's lock on it."""
        target.parent.mkdir(parents=True, exist_ok=True)
        for end in ("", ".wal"):
            if (file := Path(f"{source.resolve()}{end}")).exists():
                done = subprocess.run(["cp", file, f"{target}{end}"], capture_output=True, text=True)
                if done.returncode:
                    raise HeadraceError(f"cannot copy the warehouse: {done.stderr.strip()}")

    def copy_rows(self, needed: Tables, compared: Tables) -> None:
        with self._real.session():
            self._copy(self._real.path, self.before.path)
        self._copy(self.before.path, self.after.path)
        # Attached to `after`, a view would read that one's tables.
        views = self.before.query("select schema_name, view_name from duckdb_views() where not internal").rows
        for schema, view in compared.intersection(views):
            name, rows = self.before.relation(schema, view), self.before.relation(schema, "_rows_of_view")
            replacing = [f"drop view {name}", f"alter table {rows} rename to {quote(view)}"]
            self.before.execute([f"create table {rows} as from {name}", *replacing])

    def copy_shapes(self, needed: Tables, with_rows: Tables) -> None:
        if not (present := self._real.tables()):
            return
        with self.after.session(write=True) as connection:
            [(name,)] = connection.sql("select current_database()").fetchall()
            connection.execute(f"attach {literal(str(self._real.path))} as _real (read_only)")
            connection.execute(f"copy from database _real to {quote(name)} (schema)")
            for relation in (self.after.relation(*table) for table in with_rows & present):
                connection.execute(f"insert into {relation} from _real.{relation}")

    def earlier(self, schema: str, table: str) -> str:
        with self.after.session() as connection:
            connection.execute(
                f"attach if not exists {literal(str(self.before.path))} as _before (read_only)"
            )
        return f"_before.{self.before.relation(schema, table)}"

    def drop(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


class _BigQueryCopy(BigQueryWarehouse):
    def is_view(self, relation: str) -> bool:
        with self.session():
            return bool(self._connection.client.get_table(relation.replace("`", "")).table_type != "TABLE")

    def bytes_read_in(self, real: BigQueryWarehouse, select: str) -> int:
        with self.session():
            for schema in self._schemas():
                here, there = (place.relation(schema, "t").removesuffix("`t`") for place in (self, real))
                select = select.replace(here, there)
            return self._connection.estimate(select)

    def make(self, definitions: dict[tuple[str, str], str]) -> None:
        with self.session(write=True):
            for schema in {"raw", *(schema for schema, _ in definitions)}:
                self.create_missing(schema, {})
            if creating := [
                f"create table {self.relation(*table)} {sql}" for table, sql in definitions.items()
            ]:
                self.write(";\n".join(creating), "diff")


class _BigQueryCopies(WarehouseCopies):
    """A clone shares the real table's storage, so making one reads and bills nothing."""

    before: _BigQueryCopy
    after: _BigQueryCopy

    def __init__(
        self, real: BigQueryWarehouse, settings: BigQuerySettings, environment: str, name: str
    ) -> None:
        self._real = real
        self.before = _BigQueryCopy(settings, environment, f"{_TRIAL}_{name}_before")
        self.after = _BigQueryCopy(settings, environment, f"{_TRIAL}_{name}_after")

    def _split(self, wanted: Tables) -> tuple[dict[tuple[str, str], str], dict[tuple[str, str], str]]:
        """The relations of the real tables, and of the real views. dbt makes a missing view again."""
        relations = {table: self._real.relation(*table) for table in sorted(wanted & self._real.tables())}
        views = {table: relation for table, relation in relations.items() if self.after.is_view(relation)}
        return {table: relation for table, relation in relations.items() if table not in views}, views

    def copy_rows(self, needed: Tables, compared: Tables) -> None:
        tables, views = self._split(needed | compared)
        self.after.make({table: f"clone {relation}" for table, relation in tables.items()})
        self.before.make(
            {table: f"clone {self.after.relation(*table)}" for table in tables if table in compared}
            | {
                table: f"as select * from {relation}"
                for table, relation in views.items()
                if table in compared
            }
        )

    def copy_shapes(self, needed: Tables, with_rows: Tables) -> None:
        tables, _ = self._split(needed | with_rows)
        self.after.make(
            {
                table: f"{'clone' if table in with_rows else 'like'} {relation}"
                for table, relation in tables.items()
            }
        )

    def earlier(self, schema: str, table: str) -> str:
        return self.before.relation(schema, table)

    def drop(self) -> None:
        self.before.drop()
        self.after.drop()

    def bytes_read_by(self, select: str) -> int | None:
        try:
            return self.after.bytes_read_in(self._real, select)
        except HeadraceError:  # It reads a table or a column that the real warehouse does not have yet.
            return None


def _copies(project: Project, purpose: Purpose) -> WarehouseCopies:
    real, settings = project.warehouse, project.config.warehouse
    if settings.type == "duckdb":
        assert isinstance(real, DuckDBWarehouse)
        return _DuckDBCopies(real, settings, purpose)
    assert isinstance(real, BigQueryWarehouse)
    # Each checkout has its own, so that several branches can be tried at once.
    name = purpose + digest(socket.gethostname(), str(project.root))[:8]
    return _BigQueryCopies(real, settings, project.environment, name)


def _lock(project: Project, purpose: Purpose) -> FileLock:
    real = project.warehouse
    folder = real.path.parent if isinstance(real, DuckDBWarehouse) else project.work_folder
    return FileLock(folder / f".{purpose}.lock")


@contextmanager
def warehouse_copies(project: Project, purpose: Purpose, *, keep: bool = False) -> Iterator[WarehouseCopies]:
    """Both are empty at first. What an earlier call kept, or left when it was killed, is dropped."""
    copies, lock = _copies(project, purpose), _lock(project, purpose)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise HeadraceError(
            f"another `headrace {purpose}` is running here; try again when it has ended"
        ) from None
    try:
        copies.drop()
        yield copies
    except BaseException:
        keep = False
        raise
    finally:
        if not keep:
            copies.drop()
        lock.release()


def drop_all_copies(project: Project) -> None:
    """For an erasure. On DuckDB it waits for a running `diff`, which could otherwise keep its rows."""
    settings = project.config.warehouse
    if settings.type == "bigquery":
        BigQueryWarehouse(settings, project.environment, _TRIAL).drop()
        return
    for purpose in ("plan", "diff"):
        with _lock(project, purpose):
            _copies(project, purpose).drop()
