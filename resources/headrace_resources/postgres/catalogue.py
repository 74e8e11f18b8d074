"""What Postgres's catalogue says of a table: its columns, keys, partitions and publication."""

from dataclasses import dataclass
from typing import NamedTuple

from headrace_resources.digests import digest
from headrace_resources.errors import HeadraceError
from headrace_resources.postgres.connection import Connection

PUBLICATION = "headrace"

_TABLE = """
select c.oid, format('%%I.%%I', nspname, relname), relkind
from pg_class as c join pg_namespace as n on n.oid = relnamespace
where c.oid = to_regclass(%s) and relkind in ('r', 'p', 'v', 'm', 'f')
"""
_COLUMNS = """
select
    attname, quote_ident(attname), attnum, format_type(atttypid, atttypmod),
    format_type(coalesce(nullif(typbasetype, 0), atttypid), null), greatest(atttypmod, typtypmod),
    typcategory = 'A' or typtype = 'c', has_column_privilege(attrelid, attnum, 'select'),
    attgenerated <> '', atthasmissing,
    array(select e.oid || enumlabel from pg_enum as e where enumtypid in (atttypid, typelem, typbasetype))
from pg_attribute join pg_type as t on t.oid = atttypid
where attrelid = %s and attnum > 0 and not attisdropped
order by attnum
"""
_UNIQUE_KEYS = """
select indnkeyatts, array(
    select attname::text
    from unnest((indkey::int2[])[0:indnkeyatts - 1]) with ordinality as key (number, place)
    join pg_attribute on attrelid = indrelid and attnum = number and attnotnull
    order by place
)
from pg_index
where indrelid = %s and indisunique and indisvalid and indpred is null
order by indisprimary desc, indisreplident desc, indexrelid
"""
_MEMBERS = """
with recursive tree (oid, attached_by) as (
    select %s::oid, ''
    union all
    select inhrelid, i.xmin::text from pg_inherits as i join tree on inhparent = tree.oid
)
select
    c.oid, format('%%I.%%I', nspname, relname), relkind, relpersistence = 'p',
    relfilenode || ' ' || attached_by,
    case when attached_by <> '' then pg_relation_size(c.oid) = 0 else false end,
    array(
        select attname::text from pg_attribute
        where attrelid = c.oid and attnum > 0 and (relreplident = 'f' or exists(
            select from pg_index
            where indrelid = c.oid and indimmediate and indisvalid
                and case relreplident when 'd' then indisprimary when 'i' then indisreplident end
                and attnum = any((indkey::int2[])[0:indnkeyatts - 1])
        ))
    )
from tree join pg_class as c using (oid) join pg_namespace as n on n.oid = relnamespace
"""
# Only Postgres 15 and later have `rowfilter`.
_PUBLICATION = """
select
    oid || ' ' || xmin, pubinsert and pubupdate and pubdelete,
    array(select r.oid::text from pg_publication_rel as r where prpubid = p.oid and prrelid = any(%s::oid[])),
    array(
        select format('%%I.%%I', schemaname, tablename) from pg_publication_tables as t
        where t.pubname = p.pubname and to_jsonb(t) ->> 'rowfilter' is null
    )
from pg_publication as p
where pubname = %s
"""


class TableColumn(NamedTuple):
    name: str
    quoted: str
    number: int
    # As a cast spells it, and the type under any domain, with its modifier apart.
    declared_type: str
    base_type: str
    modifier: int
    # An array or a composite.
    is_nested: bool
    is_readable: bool
    is_generated: bool
    # It was added with a default, which the rows of that time have without any write to them.
    was_filled: bool
    enum_labels: list[str]


class Member(NamedTuple):
    """The table itself, or a partition or child of it."""

    oid: int
    name: str
    kind: str
    is_logged: bool
    # Changes when it is truncated, rewritten or attached anew.
    storage: str
    is_empty: bool
    # The columns that the log has of a deleted row.
    replica_identity: list[str]


@dataclass(frozen=True)
class Table:
    oid: int
    # With its schema, and quoted for SQL.
    name: str
    kind: str
    columns: list[TableColumn]
    # Each is unique and never null. The primary key is first.
    unique_keys: list[list[str]]
    members: list[Member]

    @property
    def readable_columns(self) -> dict[str, TableColumn]:
        return {column.name: column for column in self.columns if column.is_readable}

    @property
    def is_in_the_log(self) -> bool:
        """False for a view, a foreign or unlogged table, and a table that others inherit from."""
        is_stored = all(member.kind in "rp" and member.is_logged for member in self.members)
        return is_stored and (self.kind == "p" or len(self.members) == 1)

    @property
    def parts(self) -> dict[str, str | None]:
        """What can change every row with no message in the stream; see `Description.parts`."""
        parts: dict[str, str | None] = {}
        for column in self.columns:
            name = f"the column {column.name}"
            state = digest(column.number, column.base_type, column.is_readable)
            has_values = column.is_readable and (column.was_filled or column.is_generated)
            parts[f"{name} {state}"] = f"{name} was added with a value" if has_values else None
            parts |= {f"the type of {name} {digest(label)}": None for label in column.enum_labels}
        for member in self.members:
            attached = None if member.is_empty else f"the partition {member.name} was added, and has rows"
            parts[f"the storage of {member.name} {digest(member.oid, member.storage)}"] = attached
        return parts


def read_table(connection: Connection, name: str) -> Table:
    if not (found := connection.query(_TABLE, name)):
        raise HeadraceError(f"there is no table or view {name}; its rows stay as they were")
    [(oid, full_name, kind)] = found
    table = Table(
        oid,
        full_name,
        kind,
        [TableColumn(*row) for row in connection.query(_COLUMNS, oid)],
        [key for size, key in connection.query(_UNIQUE_KEYS, oid) if len(key) == size],
        [Member(*row) for row in connection.query(_MEMBERS, oid)],
    )
    if not table.readable_columns:
        raise HeadraceError(f"its user may not read {full_name}; grant select on it")
    connection.query(f"select from {full_name} limit 0")  # It fails if row security would hide rows.
    return table


def require_streamable_key(table: Table, key: list[str]) -> None:
    """Comes before any word of publishing: a published table with no replica identity refuses updates."""
    otherwise = "or set `stream: false` for whole snapshots"
    if not table.unique_keys:
        raise HeadraceError(
            f"{table.name} has no primary key. Do not publish it, or the application's updates of it "
            f"will fail; add a primary key, {otherwise}"
        )
    if set(key) not in map(set, table.unique_keys):
        raise HeadraceError(
            f"the source's key is not the key of {table.name}, which is ({', '.join(table.unique_keys[0])}); "
            f"make them the same, {otherwise}"
        )
    if any(column.is_generated for column in table.columns if column.name in key):
        raise HeadraceError(
            f"the key of {table.name} is generated, so its log leaves it out; choose another key, {otherwise}"
        )
    for member in table.members:
        if member.kind == "r" and not set(key) <= set(member.replica_identity):
            raise HeadraceError(
                f"the log of {member.name} lacks the key of a deleted row, as with a deferrable key. Before "
                f"it is published, have its owner run `alter table {member.name} replica identity full;` "
                f"{otherwise}"
            )


def publication_state(connection: Connection, table: Table) -> str:
    """Changes if the table may have been out of the publication for a while. Raises if it is out now."""
    found = connection.query(_PUBLICATION, [member.oid for member in table.members], PUBLICATION)
    if not found:
        fix = f"create publication {PUBLICATION} for table {table.name};"
    else:
        [(version, has_every_change, entries, published)] = found
        leaves = {member.name for member in table.members if member.kind == "r"}
        if not has_every_change:
            fix = f"alter publication {PUBLICATION} set (publish = 'insert, update, delete, truncate');"
        elif table.name in published or leaves <= set(published):
            return digest(version, sorted(entries))
        else:
            filtered = f"alter publication {PUBLICATION} drop table {table.name}; " if entries else ""
            fix = f"{filtered}alter publication {PUBLICATION} add table {table.name};"
    raise HeadraceError(f"not all changes of {table.name} are published; have its owner run: {fix}")
