"""What Headrace built for a model or source that is gone is dropped, and nothing else."""

import pytest

from headrace_assets.verification.rebuilding import rebuild
from headrace_resources.errors import UsageError
from support.projects import Sandbox, is_due, only

OFF = only()
NOTES = {"notes": {"key": "id", "columns": {"id": "text"}}}
FILES = {
    "models/marts/plain.sql": "select * from {{ ref('stg_notes') }}",
    "models/marts/looked_at.sql": "{{ config(materialized='view') }} select 1 as one",
    "models/marts/patched.sql": "{{ exact(scope=['id']) }} select id from {{ in_scope(ref('stg_notes')) }}",
    "models/marts/taken_over.sql": "select 1 as one",
    "models/marts/audit.sql": "{{ config(materialized='incremental') }} select 1 as one",
    "seeds/rates.csv": "rate\n1\n",
    "snapshots/history.sql": "{% snapshot history %}"
    "{{ config(unique_key='id', strategy='check', check_cols='all') }} select 1 as id {% endsnapshot %}",
}


def tables(sandbox):
    shared = {"_builds", "_files", "_marks", "rejects"}
    return {".".join(table) for table in sandbox.project.warehouse.tables() if table[1] not in shared}


def test_only_what_headrace_built_and_no_longer_builds_is_dropped(tmp_path):
    sandbox = Sandbox(tmp_path, sources=OFF | NOTES, countries={"sg": "Asia/Singapore"})
    for name, text in FILES.items():
        (tmp_path / "dbt" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "dbt" / name).write_text(text)
    sandbox.land("notes/sg/2026-03-02/a.jsonl", {"id": "a"})
    sandbox.update()
    sandbox.project.warehouse.execute(["create table marts.by_hand as select 1 as one"])
    assert {"marts.plain", "marts.looked_at", "marts.patched", "marts.rates", "marts.history"} < tables(
        sandbox
    )

    for name in FILES:
        (tmp_path / "dbt" / name).unlink()
    (tmp_path / "dbt/models/kept.yml").write_text(
        "sources: [{name: mine, schema: marts, tables: [{name: taken_over}]}]"
    )
    sandbox.configure(sources=OFF | {"memos": NOTES["notes"]})
    rebuild(sandbox.project)  # It replaces the marks, and must not forget these tables.
    sandbox.update()
    memos = {"raw.memos_sg", "raw._changes_raw_memos", "staging.stg_memos", "raw._changes_stg_memos"}
    memos.add("raw._days_stg_memos")
    assert tables(sandbox) == memos | {"marts.audit", "marts.by_hand", "marts.history", "marts.taken_over"}

    sandbox.project.warehouse.execute(["create table marts.plain as select 'mine' as whose"])
    assert not is_due(sandbox.project)


def test_a_table_of_the_users_is_not_replaced_by_a_built_in_model(sandbox):
    sandbox.load()
    sandbox.project.warehouse.execute(
        ["create schema marts", "create table marts.people as select 'mine' as whose"]
    )
    with pytest.raises(UsageError, match=r"marts\.people exists, and Headrace did not build it"):
        sandbox.update()
    assert sandbox.rows("from marts.people") == [("mine",)]
