"""What the released version stored opens whole."""

import shutil
from pathlib import Path

import pytest

from headrace.instance import open_instance
from support.projects import Sandbox, view
from support.released import released_command
from support.traces import files_holding

MODELS = {
    "views_by_visitor": """
        {{ exact(scope=['country', 'visitor_id']) }}
        select country, visitor_id, sum(page_views) as views
        from {{ in_scope(ref('sessions')) }} group by 1, 2
    """,
    "people": "select 'mine' as whose",
    "removed": "select user_id from {{ ref('accounts') }}",
}
FAILING_TEST = "select user_id, email from {{ ref('accounts') }} where user_id = 'user-dee'"


def land_history(sandbox):
    order = {"type": "track", "event": "Order Completed", "properties": {"order_id": "t1"}}
    sandbox.land(
        "events/sg/2026-03-02/kept.jsonl",
        view("ann-phone", "10:00", userId="user-ann"),
        view("bob-phone", "10:00", userId="user-bob"),
        view("bob-phone", "10:05") | order,
        view("dee-phone", "10:00", userId="user-dee"),
        '{"anonymousId": "eve-phone", "timest',
    )
    sandbox.land("events/au/2026-03-02/gone.jsonl", view("cy-phone", "10:00"), view("ann-phone", "11:00"))
    sandbox.land("events/sg/2026-03-02/retracted.jsonl", view("mistake", "10:00"))
    paid = {"id": "t1", "user_id": "user-bob", "status": "paid", "amount": 12.5, "currency": "SGD"}
    sandbox.land("transactions/sg/2026-03-02/t.jsonl", paid)
    payment = {"event_id": "e", "payment_id": "p", "status": "completed", "timestamp": "2026-03-02T10:06:00Z"}
    sandbox.land("payment_events/sg/2026-03-02/p.jsonl", payment)
    sandbox.land("users/sg/2026-03-02/u.csv", b"_id,email\nuser-ann,a@x.example\nuser-bob,b@x.example\n")
    # Drift, a rejected value and a failed file, each of which that version quoted in its history.
    sandbox.land(
        "users/sg/2026-03-03/u.jsonl",
        {"_id": "user-dee", "email": "dee@home.example", "backupEmail": "dee@work.example"},
        {"_id": "user-dee", "createdAt": "dee@home.example"},
        {"_id": "user-fay"},
    )
    sandbox.land("wallets/sg/2026-03-03/w.jsonl", {"_id": "w", "userId": "user-dee", "balance": "user-dee"})


@pytest.fixture(scope="module")
def released_project(tmp_path_factory):
    code, sandbox = tmp_path_factory.mktemp("code"), Sandbox(tmp_path_factory.mktemp("released"))
    released = released_command(code, sandbox)
    land_history(sandbox)
    dbt = sandbox.root / "dbt"
    for name, text in {f"models/marts/{name}.sql": sql for name, sql in MODELS.items()}.items():
        (dbt / name).parent.mkdir(parents=True, exist_ok=True)
        (dbt / name).write_text(text)
    (dbt / "tests").mkdir()
    (dbt / "tests/failing.sql").write_text(FAILING_TEST)
    released("run", status=1)
    (dbt / "tests/failing.sql").unlink()
    for gone in ("events/au/2026-03-02/gone.jsonl", "wallets/sg/2026-03-03/w.jsonl"):
        (sandbox.root / "landing" / gone).unlink()
    released("retract", "events/sg/2026-03-02/retracted.jsonl")
    released("erase", "--user", "user-ann", "--yes")
    # That version left the table when its model went.
    (dbt / "models/marts/removed.sql").unlink()
    released("run")
    return sandbox.root


@pytest.fixture
def old(released_project, tmp_path):
    return Sandbox(shutil.copytree(released_project, tmp_path / "project"))


def run_ids(sandbox):
    with open_instance(sandbox.project) as instance:
        return {run.run_id for run in instance.get_runs() if instance.all_logs(run.run_id)}


def test_the_next_run_keeps_every_row_and_drops_the_removed_models_table(old):
    runs = run_ids(old)
    assert runs and ("marts", "removed") in old.project.warehouse.tables()
    late = [view("bob-phone", "10:20"), view("ann-phone", "12:00"), view("cy-phone", "10:00")]
    old.land("events/sg/2026-03-04/late.jsonl", *late)

    old.cli("run")

    sessions = "select country, visitor_id, user_id, event_count, revenue from marts.sessions order by 1, 2"
    assert old.rows(sessions) == [
        ("au", "cy-phone", None, 1, 0),
        ("sg", "bob-phone", "user-bob", 3, 12.5),
        ("sg", "cy-phone", None, 1, 0),
        ("sg", "dee-phone", "user-dee", 1, 0),
    ]
    assert old.rows("select views from marts.views_by_visitor order by country, visitor_id") == [
        (count,) for count in (1, 2, 1, 1)
    ]
    assert old.rows("select user_id from marts.accounts order by 1") == [
        (f"user-{name}",) for name in ("bob", "dee", "fay")
    ]
    assert old.rows("select payment_id, status from marts.payments") == [("p", "completed")]
    assert old.rows("select source, line from raw.rejects order by 1") == [("events", 5), ("users", 2)]
    assert ("marts", "removed") not in old.project.warehouse.tables()
    assert old.rows("select * from marts.people") == [("mine",)]
    assert old.rows("select transaction_id, linear from marts.attribution") == [("t1", 1)]
    assert runs < run_ids(old)
    old.cli("verify")


def test_an_erasure_clears_what_that_version_wrote(old):
    secrets, runs = ("user-dee", "dee-phone", "dee@home", "dee@work"), run_ids(old)
    places = {Path(file).name.partition("-")[0] for file in files_holding(old.root, *secrets)}
    assert places >= {"event_log.db", "ledger.sqlite", "warehouse.duckdb"}

    old.cli("erase", "--user", "user-dee", "--yes")

    assert files_holding(old.root, *secrets) == []
    assert runs < run_ids(old)
    assert old.rows("select user_id from marts.accounts order by 1") == [("user-bob",), ("user-fay",)]
