"""The embedded warehouse: one DuckDB file, which one process at a time may write."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import duckdb

from headrace_resources.config.warehouse import DuckDBSettings
from headrace_resources.duckdb_sql import literal, quote
from headrace_resources.errors import HeadraceError, UsageError
from headrace_resources.warehouse import Columns, Table, Warehouse
from headrace_resources.warehouse.duckdb.file import connect, options_of, require_usable_name
from headrace_resources.warehouse.types import DUCKDB_TYPES

_READING = {duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN}
# One model's Jinja then overlaps another's SQL.
_DBT_THREADS = 3


class DuckDBWarehouse(Warehouse):
    kind = "duckdb"

    def __init__(self, path: Path, settings: DuckDBSettings) -> None:
        require_usable_name(path)
        self.path, self.url, self._settings = path, str(path), settings
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._tables: set[tuple[str, str]] | None = None

    def quote(self, name: str) -> str:
        return quote(name)

    def literal(self, text: str) -> str:
        return literal(text)

    def relation(self, schema: str, table: str) -> str:
        return f"{quote(schema)}.{quote(table)}"

    @contextmanager
    def session(self, *, write: bool = False, wait: bool = True) -> Iterator[duckdb.DuckDBPyConnection]:
        outer = self._connection
        try:
            if outer is None:
                self._connection = connect(self.path, self._settings, write=write, wait=wait)
                self._connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
            assert self._connection
            yield self._connection
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise HeadraceError(str(error)) from None
        except duckdb.Error as error:
            raise HeadraceError(f"DuckDB raised {type(error).__name__}", values=str(error)) from None
        finally:
            if outer is None and self._connection:
                self._connection.close()
                self._connection = self._tables = None

    def query(self, sql: str) -> Table:
        with self.session() as connection:
            statements = connection.extract_statements(sql)
            # A read-only connection would still let COPY write files.
            if len(statements) != 1 or statements[0].type not in _READING:
                raise UsageError("query is read-only and takes one statement; give a select")
            try:
                result = connection.execute(statements[0])
            except duckdb.CatalogException:
                if not self.path.exists():
                    raise HeadraceError("there are no tables yet; run `headrace run` first") from None
                raise
            return Table([column[0] for column in result.description], result.fetchall())

    def save(self, select: str, parquet: Path) -> None:
        with self.session() as connection:
            connection.sql(select).write_parquet(str(parquet))

    @contextmanager
    def transaction(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self.session(write=True) as connection:
            self._tables = None
            connection.begin()
            try:
                yield connection
            except BaseException:
                connection.rollback()
                raise
            connection.commit()

    def execute(self, statements: list[str]) -> None:
        with self.transaction() as connection:
            for statement in statements:
                connection.execute(statement)

    def tables(self) -> set[tuple[str, str]]:
        sql = """
            select schema_name, table_name from duckdb_tables() where database_name = current_database()
            union all
            select schema_name, view_name from duckdb_views() where not internal
        """
        with self.session():
            if self._tables is None:
                self._tables = {(schema, name) for schema, name in self.query(sql).rows}
            return self._tables

    def columns(self, schema: str, table: str) -> dict[str, str]:
        return {row[0]: row[1] for row in self.query(f"describe {self.relation(schema, table)}").rows}

    def view_sql(self, schema: str, view: str) -> str:
        named = f"schema_name = {literal(schema)} and view_name = {literal(view)}"
        [(definition,)] = self.query(f"select sql from duckdb_views() where {named}").rows
        return str(definition).partition(" AS ")[2].removesuffix(";")

    def create_missing(self, schema: str, tables: Mapping[str, Columns]) -> None:
        if missing := [name for name in tables if (schema, name) not in self.tables()]:
            statements = [f"create schema if not exists {quote(schema)}"]
            for name in missing:
                listed = ", ".join(
                    f"{quote(column)} {DUCKDB_TYPES[kind]}" for column, kind in tables[name].items()
                )
                statements.append(f"create table {self.relation(schema, name)} ({listed})")
            self.execute(statements)

    def drop_tables(self, tables: Collection[tuple[str, str]]) -> None:
        with self.session(write=True):
            views = self.query("select schema_name, view_name from duckdb_views()").rows
            self.execute(
                [
                    f"drop {'view' if table in views else 'table'} if exists {self.relation(*table)}"
                    for table in tables
                ]
            )

    def dbt_output(self) -> dict[str, Any]:
        # dbt would take a missing folder for a held file, and wait.
        self.path.parent.mkdir(parents=True, exist_ok=True)
        return {
            "type": "duckdb",
            "path": str(self.path),
            "schema": "marts",
            "threads": _DBT_THREADS,
            "config_options": options_of(self._settings),
            "settings": {"TimeZone": "UTC"},
            # A reader may slip in between the load and dbt. The waits double from one second.
            "retries": {"connect_attempts": max(1, self._settings.lock_wait_seconds.bit_length())},
        }

    @contextmanager
    def scratch(self) -> Iterator[Self]:
        # The same file name, because compiled SQL names the database after it.
        folder = self.path.with_name(f"{self.path.name}.scratch")
        shutil.rmtree(folder, ignore_errors=True)
        try:
            yield type(self)(folder / self.path.name, self._settings)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def compact(self) -> None:
        """Copies what is live into a new file, since free blocks and the WAL keep deleted rows."""
        if self.path.is_symlink():
            with self.scratch():
                type(self)(self.path.resolve(), self._settings).compact()
            return
        with self.scratch() as fresh, self.session(write=True) as connection:
            fresh.path.parent.mkdir()
            [(name,)] = connection.sql("select current_database()").fetchall()
            # The old file's WAL must be gone before the new file takes its name.
            connection.execute(f"checkpoint; attach {literal(str(fresh.path))} as _fresh")
            connection.execute(f"copy from database {quote(name)} to _fresh; detach _fresh")
            Path(f"{self.path}.wal").unlink(missing_ok=True)
            shutil.copymode(self.path, fresh.path)
            fresh.path.replace(self.path)
            shutil.rmtree(f"{self.path}.tmp", ignore_errors=True)

    def _attach(self, other: Self) -> None:
        assert self._connection
        self._connection.execute(f"attach if not exists {literal(str(other.path))} as _scratch (read_only)")

    def differing_rows(
        self, other: Self, schema: str, table: str, limit: int, without: Collection[str] = ()
    ) -> tuple[int, Table]:
        relation = self.relation(schema, table)
        columns = f"* exclude ({', '.join(map(quote, without))})" if without else "*"
        hashed = "select *, md5_number(to_json(_row)) as _hash"
        # Hashes first, because grouping whole rows of a long history takes far more memory.
        sql = f"""
            with sides as not materialized (
                {hashed}, 1 as _side from (select {columns} from {relation}) as _row
                union all
                {hashed}, -1 from (select {columns} from _scratch.{relation}) as _row
            ),
            unequal as (select _hash from sides group by _hash having sum(_side) != 0)
            select * exclude (_side, _hash), sum(_side)::bigint as _surplus, (select count(*) from unequal)
            from sides semi join (from unequal limit {limit}) using (_hash)
            group by all order by all
        """
        with self.session():
            self._attach(other)
            found = self.query(sql)
        return found.rows[0][-1] if found.rows else 0, Table(
            found.columns[:-1], [row[:-1] for row in found.rows]
        )

    def adopt(self, other: Self, tables: set[tuple[str, str]]) -> None:
        with self.session(write=True):
            self._attach(other)
            # `create table as` would lose each column's compression.
            defined = self.query(
                "select schema_name, table_name, sql from duckdb_tables() where database_name = '_scratch'"
            )
            statements = []
            for schema, table, definition in defined.rows:
                if (schema, table) in tables:
                    relation = self.relation(schema, table)
                    statements += [
                        f"create schema if not exists {quote(schema)}",
                        definition.replace("CREATE", "CREATE OR REPLACE", 1),
                        f"insert into {relation} from _scratch.{relation}",
                    ]
            self.execute(statements)
