"""`plan` and `diff` on the emulator."""

from headrace_assets.verification.diffing import diff
from headrace_assets.verification.planning import plan
from headrace_resources.warehouse.bigquery import BigQueryWarehouse
from headrace_resources.warehouse.copies import drop_all_copies
from support import bigquery

ORDERS = {
    "per_country": False,
    "shape": "changes",
    "key": "id",
    "columns": {"id": "text", "total": "decimal"},
}
SQL = "{{ exact(scope=['id']) }} select id, TOTAL as total from {{ in_scope(ref('stg_orders')) }} as orders"


def test_a_change_is_planned_and_compared_in_datasets_of_its_own(emulator, sandbox):
    sandbox.configure(warehouse=bigquery.settings(), built_in=False, sources={"orders": ORDERS})
    sandbox.write({"models/marts/capped.sql": SQL.replace("TOTAL", "total")})
    sandbox.land("orders/2026-03-01/a.jsonl", {"id": "a", "total": 5}, {"id": "b", "total": 50})
    sandbox.update()
    sandbox.write({"models/marts/capped.sql": SQL.replace("TOTAL", "least(total, 10)")})

    [step] = plan(sandbox.project)
    assert (step.table, step.action) == ("marts.capped", "rebuild") and step.bytes is not None

    [found] = diff(sandbox.project, with_rows=True, keep=True).tables
    assert (found.table, found.added, found.removed, found.columns) == ("marts.capped", 0, 0, {"total": 1})
    assert found.totals == {"total": {"before": 55, "after": 15}}
    assert found.rows == [{"before": {"id": "b", "total": 50}, "after": {"id": "b", "total": 10}}]
    assert sandbox.rows("select sum(total) from marts.capped") == [(55,)]
    copies = BigQueryWarehouse(sandbox.project.config.warehouse, "dev", "__trial")
    assert copies.tables()
    drop_all_copies(sandbox.project)
    assert not copies.tables()
