"""A Postgres table, changed in one transaction."""

import re
from contextlib import closing
from typing import Any

import psycopg2
from duckdb import DuckDBPyRelation
from psycopg2.extensions import parse_dsn

from headrace_resources.config.exports import PostgresSettings
from headrace_resources.destinations import Changes, Destination, EmptiedError, RefusedError
from headrace_resources.duckdb_sql import quote
from headrace_resources.errors import HeadraceError

_TYPES = {
    **{
        kind: kind
        for kind in ("boolean", "smallint", "integer", "bigint", "date", "time", "uuid", "interval")
    },
    **dict.fromkeys(("tinyint", "utinyint"), "smallint"),
    **dict.fromkeys(("usmallint", "uinteger"), "bigint"),
    **dict.fromkeys(("decimal", "ubigint"), "numeric"),
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"), "timestamp"),
    **dict.fromkeys(("list", "array", "struct", "map"), "json"),
    "timestamp with time zone": "timestamptz",
    "float": "real",
    "double": "double precision",
    "blob": "bytea",
}
# Postgres stores no NUL character.
_AS_TEXT = {
    "text": "replace({}::varchar, chr(0), chr(65533))",
    "json": "to_json({})",
    "bytea": r"'\x' || hex({})",
}
_DEFAULTS = {
    "connect_timeout": "10",
    "application_name": "headrace",
    "tcp_user_timeout": "60000",
    "keepalives_idle": "30",
}
# At the default page cost, which is a spinning disk's, Postgres reads a whole table to change a hundredth.
_SETTINGS = (
    "set local time zone 'UTC'; set local lock_timeout = '60s'; "
    "set local random_page_cost = 1; set local jit = off"
)


def _types(rows: DuckDBPyRelation) -> dict[str, str]:
    return {name: _TYPES.get(kind.id, "text") for name, kind in zip(rows.columns, rows.types, strict=True)}


def _cause(error: psycopg2.Error) -> str:
    """Its details, and the end of some messages, quote the row."""
    message = error.diag.message_primary or " ".join(str(error).split())
    is_about_a_value = (error.pgcode or "").startswith("22")
    return re.sub(r'(?s)".*"', '"..."', message) if is_about_a_value else message


class Postgres(Destination):
    def __init__(self, settings: PostgresSettings) -> None:
        try:
            self._options = _DEFAULTS | parse_dsn(settings.url) | {"client_encoding": "utf8"}
        except psycopg2.Error:
            self._options = {"host": "@"}
        # An @ or / in the password puts a part of that in the host, the port or the database.
        if re.search("@", self._address) or not re.fullmatch(r"[\d,]*", self._options.get("port", "")):
            raise HeadraceError(
                "`url` is not like postgresql://user:password@host:5432/database; percent-encode the password"
            )
        self._name, self._table = settings.table, ".".join(map(quote, settings.table.split(".")))

    @property
    def _address(self) -> str:
        option = self._options.get
        return f"{option('host', '')}:{option('port', '5432')}/{option('dbname', '')}"

    @property
    def place(self) -> str:
        return f"{self._name} in Postgres at {self._address}"

    def send(self, changes: Changes) -> None:
        is_committing = False
        try:
            with closing(psycopg2.connect(**self._options)) as connection:
                self._apply(connection.cursor(), changes)
                is_committing = True
                connection.commit()
        except psycopg2.Error as error:
            kind = HeadraceError if is_committing else RefusedError
            raise kind(f"{self.place}: {_cause(error)}") from None

    def _copy(self, cursor: Any, rows: DuckDBPyRelation, table: str, changes: Changes) -> None:
        file = changes.scratch / "postgres.csv"
        values = (_AS_TEXT.get(kind, "{}").format(quote(name)) for name, kind in _types(rows).items())
        # Quotes tell empty text from null, and a value of \. from the end of the data.
        rows.project(", ".join(values)).write_csv(str(file), header=False, quoting="all")
        with file.open("rb") as content:
            columns = ", ".join(map(quote, rows.columns))
            cursor.copy_expert(f"copy {table} ({columns}) from stdin (format csv)", content, size=2**18)

    def _stage(self, cursor: Any, rows: DuckDBPyRelation, table: str, changes: Changes) -> list[str]:
        """Returns conditions that match its rows with the target's. `=` uses an index, but misses null."""
        columns = ", ".join(map(quote, rows.columns))
        cursor.execute(
            f"create temp table {table} on commit drop as select {columns} from {self._table} limit 0"
        )
        self._copy(cursor, rows, table, changes)
        key = list(map(quote, changes.key))
        nulls = ", ".join(f"{name} is null" for name in key)
        cursor.execute(f"analyze {table}; select distinct {nulls} from {table}")
        return [
            " and ".join(
                f"new.{name} is null and old.{name} is null" if is_null else f"old.{name} = new.{name}"
                for name, is_null in zip(key, pattern, strict=True)
            )
            for pattern in cursor.fetchall()
        ]

    def _apply(self, cursor: Any, changes: Changes) -> None:
        table, types = self._table, _types(changes.upserts)
        cursor.execute(_SETTINGS)
        cursor.execute(
            "select attname from pg_attribute "
            "where attrelid = to_regclass(%s) and attnum > 0 and not attisdropped",
            [table],
        )
        if not (present := {name for (name,) in cursor.fetchall()}):
            if changes.follows_others:
                raise EmptiedError(f"{self.place} is gone")
            cursor.execute(f"create table {table} ({', '.join(f'{quote(n)} {k}' for n, k in types.items())})")
            self._copy(cursor, changes.upserts, table, changes)
            cursor.execute(f"create index on {table} ({', '.join(map(quote, changes.key))}); analyze {table}")
            return
        for name in [name for name in types if name not in present]:
            cursor.execute(f"alter table {table} add column {quote(name)} {types[name]}")
        for same in self._stage(cursor, changes.deletes, "_headrace_deletes", changes):
            cursor.execute(f"delete from {table} as old using _headrace_deletes as new where {same}")
        # An update, so that the application's own columns and foreign keys stay as they are.
        values = [f"{quote(name)} = new.{quote(name)}" for name in types if name not in changes.key]
        values += [f"{quote(name)} = default" for name in changes.former_columns if name in present]
        for same in self._stage(cursor, changes.upserts, "_headrace_upserts", changes):
            found = f"select new.ctid from _headrace_upserts as new join {table} as old on {same}"
            if values:
                found = (
                    f"update {table} as old set {', '.join(values)} "
                    f"from _headrace_upserts as new where {same} returning new.ctid"
                )
            cursor.execute(
                f"with found (place) as ({found}) "
                "delete from _headrace_upserts where ctid in (select place from found)"
            )
        cursor.execute(
            f"insert into {table} ({', '.join(map(quote, types))}) select * from _headrace_upserts"
        )
