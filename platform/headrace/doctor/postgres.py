"""Checks a Postgres feed: the user's rights, and that no replication slot can fill the server's disk."""

from collections.abc import Iterator

from headrace_resources.config.live import PostgresSettings
from headrace_resources.postgres.catalogue import read_table
from headrace_resources.postgres.connection import connected
from headrace_resources.postgres.slot import read_server

_HEAVY_SLOTS = """
select slot_name, pg_current_wal_lsn() - restart_lsn from pg_replication_slots
where starts_with(slot_name, 'headrace_') and pg_current_wal_lsn() - restart_lsn > %s
order by slot_name
"""


def table_problems(settings: PostgresSettings, own_slot: str) -> Iterator[str]:
    """`own_slot` is empty for a table that has no stream."""
    with connected(settings.url) as connection:
        table, server = read_table(connection, settings.table), read_server(connection)
        if connection.value("select has_table_privilege(%s, 'insert, update, delete, truncate')", table.oid):
            yield f"its user may also change {table.name}; give one that can only select"
        if settings.stream and table.is_in_the_log and not own_slot:
            lack = (
                "the server is a standby, is older than version 13, or lacks `wal_level = logical`"
                if server.may_replicate
                else "its user lacks the `replication` attribute"
            )
            yield f"every run reads the whole table, since {lack}; mend that, or set `stream: false`"
        if not own_slot:
            return
        if connection.value("select current_setting('max_slot_wal_keep_size')") == "-1":
            yield (
                "while Headrace is stopped, its slot would keep the server's log until the disk is full; "
                "cap it, as in: alter system set max_slot_wal_keep_size = '20GB'; select pg_reload_conf();"
            )
        for name, held in connection.query(_HEAVY_SLOTS, settings.max_slot_gb * 2**30):
            advice = (
                "`headrace run` moves it on"
                if name == own_slot
                else f"if its project is gone, run: select pg_drop_replication_slot('{name}');"
            )
            yield f"the slot {name} holds {held / 2**30:,.1f} GB of the server's log; {advice}"
