"""Exports from the BigQuery emulator."""

from headrace_assets import stages
from support import bigquery
from support.bigquery_zetasql import Analyzer

FILE = "payment_events/sg/2026-03-01/one.jsonl"


def paid(id, amount):
    return {"event_id": id, "payment_id": id, "timestamp": "2026-03-01T20:00:00Z", "amount": amount}


def test_changes_come_from_the_log_or_by_another_key(sandbox, database, tmp_path):
    keys = {"by_log": None, "by_id": "payment_id"}
    selection = {
        "model": "payments",
        "where": "amount > 1",
        "columns": ["payment_id", "amount", "created_at"],
    }
    to = {"type": "postgres", "url": database.url}
    sandbox.configure(
        warehouse=bigquery.settings(),
        countries={"sg": "Asia/Singapore"},
        sources=bigquery.only(payment_events=True),
        exports={name: selection | {"key": key, "to": to | {"table": name}} for name, key in keys.items()},
    )
    rows = "select payment_id, amount, created_at from {} where amount > 1 order by 1".format

    def send(*expected):
        for name in keys:
            sent = stages.exporter(sandbox.project).send(name)
            assert (sent.upserts, sent.deletes) == expected
            assert database(rows(name)) == sandbox.rows(rows("marts.payments"))

    with bigquery.running(tmp_path) as emulator, emulator.recording() as jobs:
        sandbox.land(FILE, paid("a", 2.5), paid("b", 3), paid("c", 1), paid("same", 9))
        sandbox.update()
        send(3, 0)
        sandbox.land(FILE, paid("a", 1), paid("b", 4), paid("c", 5), paid("same", 9))
        sandbox.update()
        assert sandbox.rows("select 1 from raw._changes_payments")
        send(2, 1)
        send(0, 0)
        assert sandbox.rows("select 1 from raw._changes_payments") == []
    assert not (sandbox.root / "data/dev/serve.duckdb").exists()
    assert any("to_json_string(struct(`payment_id`))" in job.sql for job in Analyzer().analyze(jobs))
