"""`plan`, `diff` and `status` on the emulator, with a DynamoDB ledger and an S3 lake."""

import json

from typer.testing import CliRunner

from headrace.cli import app
from headrace_assets.verification.diffing import diff
from headrace_resources.warehouse.bigquery import BigQueryWarehouse
from headrace_resources.warehouse.copies import drop_all_copies
from support import bigquery
from support.aws import operation

ORDERS = {
    "per_country": False,
    "shape": "changes",
    "key": "id",
    "columns": {"id": "text", "total": "decimal"},
}
SQL = "{{ exact(scope=['id']) }} select id, TOTAL as total from {{ in_scope(ref('stg_orders')) }} as orders"
READS = {"GET", "HEAD", "GetItem", "BatchGetItem", "Query", "Scan", "DescribeTable"}


def answer(sandbox, command, status=0):
    done = CliRunner().invoke(
        app, [command, "--project", str(sandbox.root), "--format", "json"], catch_exceptions=False
    )
    assert done.exit_code == status, done.output
    return json.loads(done.stdout)


def test_a_change_is_planned_and_compared_in_datasets_of_its_own(emulator, cloud, sandbox):
    sandbox.configure(ledger=cloud.ledger(), lake=f"s3://{cloud.bucket()}")
    sandbox.configure(warehouse=bigquery.settings(), built_in=False, sources={"orders": ORDERS})
    sandbox.write({"models/marts/capped.sql": SQL.replace("TOTAL", "total")})
    sandbox.land("orders/2026-03-01/a.jsonl", {"id": "a", "total": 5}, {"id": "b", "total": 50})
    sandbox.update()
    sandbox.write({"models/marts/capped.sql": SQL.replace("TOTAL", "least(total, 10)")})
    # The changed source makes both commands read the lake's rows, and type them again.
    sandbox.configure(sources={"orders": ORDERS | {"columns": ORDERS["columns"] | {"note": "text"}}})

    calls = []
    with cloud.hooked(lambda request: calls.append(operation(request) or request.method)):
        steps = {step["table"]: step for step in answer(sandbox, "plan")}
        tables = diff(sandbox.project.read_only(), with_rows=True, keep=True).tables
        problems = answer(sandbox, "status", status=1)["problems"]
    assert {"GetItem", "GET"} <= set(calls) <= READS

    assert steps["marts.capped"]["action"] == "rebuild" and steps["marts.capped"]["bytes"] is not None
    assert any("marts.capped" in problem["message"] for problem in problems if problem["kind"] == "behind")
    [found] = [table for table in tables if table.table == "marts.capped"]
    assert (found.table, found.added, found.removed, found.columns) == ("marts.capped", 0, 0, {"total": 1})
    assert found.totals == {"total": {"before": 55, "after": 15}}
    assert found.rows == [{"before": {"id": "b", "total": 50}, "after": {"id": "b", "total": 10}}]
    assert sandbox.rows("select sum(total) from marts.capped") == [(55,)]
    copies = BigQueryWarehouse(sandbox.project.config.warehouse, "dev", "__trial")
    assert copies.tables()
    drop_all_copies(sandbox.project)
    assert not copies.tables()
