"""What each released version stored opens whole."""

import json
import shutil
from functools import cache
from pathlib import Path

import duckdb
import pytest

from headrace.instance import open_instance
from support.documents import code_blocks
from support.projects import Sandbox, view
from support.released import FIRST_RELEASE, SECOND_RELEASE, released_command
from support.traces import files_holding

MODELS = {
    "views_by_visitor": """
        {{ exact(scope=['country', 'visitor_id']) }}
        select country, visitor_id, sum(page_views) as views
        from {{ in_scope(ref('sessions')) }} group by 1, 2
    """,
    "people": "select 'mine' as whose",
    "removed": """
        {{ exact(scope=['country', 'user_id']) }} select country, user_id from {{ in_scope(ref('accounts')) }}
    """,
    "history": "{{ config(materialized='incremental') }} select 1 as run",
}
# A destination that shows what it is sent, so that sending a row again is seen.
JOURNAL = {"type": "python", "class": "crm:Journal", "options": {"path": "journal.jsonl"}}
EXPORTS = {
    "journal": {"model": "accounts", "columns": ["email"], "to": JOURNAL},
    "list": {
        "model": "accounts",
        "columns": ["user_id"],
        "to": {"type": "files", "path": "out", "format": "csv"},
    },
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


def made_by(release, code, root):
    """Returns where the project was made, which its exports and views name, and where it is kept."""
    sandbox = Sandbox(root)
    released = released_command(code, sandbox, release)
    if release == SECOND_RELEASE:
        sandbox.configure(exports=EXPORTS)
        (root / "crm.py").write_text(code_blocks("docs/exports.md", "python")[0])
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
    for name in ("removed", "history"):
        (dbt / f"models/marts/{name}.sql").unlink()
    return root, root.rename(root.with_name(f"{root.name}-as-released"))


@pytest.fixture(scope="module")
def released_projects(tmp_path_factory):
    return cache(lambda release: made_by(release, *map(tmp_path_factory.mktemp, ["code", "released"])))


@pytest.fixture
def old(request, released_projects):
    root, kept = released_projects(request.param)
    shutil.rmtree(root, ignore_errors=True)
    sandbox = Sandbox(shutil.copytree(kept, root, symlinks=True))
    sandbox.release = request.param
    if request.param == SECOND_RELEASE:
        sandbox.configure(exports=EXPORTS)
    return sandbox


def journal(sandbox):
    return [json.loads(line) for line in (sandbox.root / "journal.jsonl").read_text().splitlines()]


def assert_readers_and_the_file_have_the_accounts(sandbox):
    users = sandbox.rows("select user_id from marts.accounts order by 1")
    assert sorted((sandbox.root / "out/list.csv").read_text().split()[1:]) == [user for (user,) in users]
    with duckdb.connect(sandbox.root / "data/dev/serve.duckdb", read_only=True) as reader:
        assert reader.sql("select user_id from marts.accounts order by 1").fetchall() == users


def run_ids(sandbox):
    with open_instance(sandbox.project) as instance:
        return {run.run_id for run in instance.get_runs() if instance.all_logs(run.run_id)}


@pytest.mark.parametrize("old", [FIRST_RELEASE, SECOND_RELEASE], indirect=True)
def test_the_next_run_keeps_every_row_and_drops_the_removed_models_table(old):
    runs = run_ids(old)
    assert runs and ("marts", "removed") in old.project.warehouse.tables()
    late = [view("bob-phone", "10:20"), view("ann-phone", "12:00"), view("cy-phone", "10:00")]
    old.land("events/sg/2026-03-04/late.jsonl", *late)
    sent_before = journal(old) if old.release == SECOND_RELEASE else None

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
    assert old.rows("select distinct run from marts.history") == [(1,)]
    assert runs < run_ids(old)
    if sent_before:
        assert journal(old) == sent_before
        assert_readers_and_the_file_have_the_accounts(old)
    old.cli("verify")


@pytest.mark.parametrize("old", [FIRST_RELEASE], indirect=True)
def test_an_erasure_clears_what_that_version_wrote(old):
    secrets, runs = ("user-dee", "dee-phone", "dee@home", "dee@work"), run_ids(old)
    places = {Path(file).name.partition("-")[0] for file in files_holding(old.root, *secrets)}
    assert places >= {"event_log.db", "ledger.sqlite", "warehouse.duckdb"}

    old.cli("erase", "--user", "user-dee", "--yes")

    assert files_holding(old.root, *secrets) == []
    assert runs < run_ids(old)
    assert old.rows("select user_id from marts.accounts order by 1") == [("user-bob",), ("user-fay",)]


@pytest.mark.parametrize("old", [SECOND_RELEASE], indirect=True)
def test_an_erasure_reaches_what_that_version_published_and_exported(old):
    sent_before = journal(old)

    old.cli("erase", "--user", "user-dee", "--yes")

    assert journal(old) == [*sent_before, {"delete": {"country": "sg", "user_id": "user-dee"}}]
    assert_readers_and_the_file_have_the_accounts(old)
    assert files_holding(old.root / "data", "user-dee", "dee-phone", "dee@home", "dee@work") == []
