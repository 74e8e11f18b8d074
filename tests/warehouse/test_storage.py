"""How the DuckDB file is laid out, which decides what a load and a key look-up cost."""

import pytest

from headrace_assets.verification.rebuilding import rebuild
from support.projects import view

ONLY_EVENTS = dict.fromkeys(["payment_events", "users", "profiles", "wallets", "referrals"], False)


def row_groups(sandbox, table):
    """The rows of each, and where its message ids lie in the file."""
    return sandbox.rows(
        f"select sum(count), min(block_id) from pragma_storage_info('{table}') "
        "where column_name = 'message_id' and segment_type != 'VALIDITY' "
        "group by row_group_id order by row_group_id"
    )


def land_day(sandbox, day, events):
    rows = (view(f"v{day}-{number}", "10:00") for number in range(events))
    sandbox.land(f"events/sg/2026-03-{day:02}/a.jsonl", *rows)


def test_a_large_daily_load_is_not_rewritten_by_later_loads_or_by_dbt(sandbox):
    sandbox.configure(sources=ONLY_EVENTS)
    for day in range(1, 8):
        land_day(sandbox, day, 14_000)
        sandbox.load()
    before = row_groups(sandbox, "raw.events_sg")
    land_day(sandbox, 8, 14_000)
    sandbox.update()
    assert [rows for rows, _ in before] == [14_000] * 7
    assert row_groups(sandbox, "raw.events_sg")[:7] == before


def test_every_eighth_load_merges_the_small_ones(sandbox):
    counts = []
    for day in range(1, 17):
        land_day(sandbox, day, 10)
        sandbox.load()
        counts.append(len(row_groups(sandbox, "raw.events_sg")))
    assert counts == [1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4, 5, 6, 7, 8, 1]


def test_packing_and_merging_survive_a_rebuild_and_a_compaction(sandbox):
    def packing(table, column):
        stored = f"pragma_storage_info('{table}') where column_name = '{column}' and segment_type = 'VARCHAR'"
        return sandbox.rows(f"select distinct compression from {stored}")

    sandbox.configure(sources=ONLY_EVENTS)
    land_day(sandbox, 1, 3000)
    sandbox.update()
    rebuild(sandbox.project)
    sandbox.project.warehouse.compact()
    for day in range(2, 9):
        land_day(sandbox, day, 10)
        sandbox.update()
    assert packing("raw.events_sg", "_raw") == [("ZSTD",)]
    assert [rows for rows, _ in row_groups(sandbox, "staging.stg_events")] == [3000, 60, 10]


@pytest.mark.parametrize("name", ["memory.duckdb", "it's/my data.v2.db"])
def test_the_file_can_have_an_odd_name(sandbox, name):
    sandbox.configure(sources=ONLY_EVENTS, warehouse={"path": f"data/{name}"})
    land_day(sandbox, 1, 2)
    sandbox.update()
    sandbox.project.warehouse.compact()
    assert sandbox.rows("select count(*) from marts.sessions") == [(2,)]


def test_a_compaction_reaches_the_file_behind_a_link_and_keeps_its_mode(sandbox, tmp_path):
    warehouse, real = sandbox.project.warehouse, tmp_path / "disk/real.duckdb"
    warehouse.execute(["create table main.t as select unnest(['deleted-row', 'kept-row']) as text"])
    warehouse.execute(["delete from main.t where text = 'deleted-row'"])
    real.parent.mkdir()
    warehouse.path.rename(real).chmod(0o600)
    warehouse.path.symlink_to(real)
    assert b"deleted-row" in real.read_bytes()

    warehouse.compact()

    assert b"deleted-row" not in real.read_bytes() and sandbox.rows("from main.t") == [("kept-row",)]
    assert warehouse.path.is_symlink() and real.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["Staging.duckdb", "temp.db", "it's.db"])
def test_a_name_that_sql_would_misread_is_refused(sandbox, name):
    sandbox.configure(warehouse={"path": f"data/{name}"})
    assert "use a name such as warehouse.duckdb" in sandbox.cli("run", status=2).stderr


def test_duckdb_leaves_room_for_the_rest_of_a_run_in_4_gb(sandbox, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "4G")  # DuckDB takes it as it would a container's limit.
    assert sandbox.rows("select current_setting('memory_limit')") == [("2.2 GiB",)]


def test_a_damaged_file_is_not_taken_for_a_held_one_by_its_name(sandbox):
    sandbox.configure(warehouse={"path": "sherlock/blocks.duckdb", "lock_wait_seconds": 0})
    (sandbox.root / "sherlock").mkdir()
    (sandbox.root / "sherlock/blocks.duckdb").write_text("not a database")
    assert "not a valid DuckDB database" in sandbox.cli("query", "select 1", status=1).stderr
