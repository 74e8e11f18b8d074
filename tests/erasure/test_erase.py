import gzip

import duckdb
import pytest

from headrace_assets.erasure import find, remove
from headrace_assets.lake.erased import add_erased, erased_hashes
from headrace_assets.lake.reading.people import hashes_of
from headrace_assets.lake.versions import Lake
from headrace_resources.ledger import Status
from support.projects import ingest, jsonl, view

SG, AU = "events/sg/2026-03-02/", "events/au/2026-03-02/"
SECRETS = ["user-ann", "ann-phone", "ann-old-tablet", "ann@example.com"]


def take_in(sandbox):
    project = sandbox.project
    ingest(project)


def land_history(sandbox):
    sandbox.land(SG + "old.jsonl", view("ann-old-tablet", "08:00", userId="user-ann"))
    take_in(sandbox)
    sandbox.land(SG + "old.jsonl", view("ann-old-tablet", "08:30"), view("bob", "08:00"))
    sandbox.land(
        SG + "a.jsonl",
        view("ann-phone", "10:00"),
        view("ann-phone", "10:05", userId="user-ann"),
        view("family-pc", "11:00", userId="user-ann"),
        view("family-pc", "11:05"),
        view("family-pc", "13:00", userId="user-bob"),
        '{"anonymousId": "ann-phone", "timest',
        '{"anonymousId": "bob", "timest',
        view("ann-phone", "10:06", timestamp="soon"),
    )
    sandbox.land(AU + "b.jsonl.gz", gzip.compress(jsonl(view("ann-phone", "10:00"), view("cat", "10:00"))))
    sandbox.land(AU + "others.jsonl", view("user-annabel", "10:00"))
    sandbox.land(
        "users/sg/2026-03-02/u.csv", b"_id,email\nuser-ann,ann@example.com\nuser-bob,bob@example.com\n"
    )
    sandbox.land(
        "referrals/sg/2026-03-02/r.json", {"_id": "r", "referrerId": "user-bob", "refereeId": "user-ann"}
    )
    sandbox.land(
        "wallets/sg/2026-03-02/w.json", {"_id": "w", "userId": "user-ann", "balance": "ann@example.com"}
    )
    take_in(sandbox)


def everything_kept(sandbox):
    """The text of every lake file and job."""
    project = sandbox.project
    files = [duckdb.sql(f"from '{file}'").fetchall() for file in project.lake.root.rglob("*.parquet")]
    return str([files, list(project.ledger.between())])


def standing_events(sandbox):
    project = sandbox.project
    files = [str(project.lake.root / job.good.key) for job in project.ledger.of_source("events")]
    return sorted(
        duckdb.sql(f"select coalesce(anonymous_id, _raw), user_id from read_parquet({files})").fetchall()
    )


LEFT = [
    ("bob", None),
    ("cat", None),
    ("family-pc", "user-bob"),
    ("user-annabel", None),
    ('{"anonymousId": "bob", "timest', None),
]


def assert_clean(sandbox):
    kept = everything_kept(sandbox).replace("user-annabel", "")
    assert [secret for secret in SECRETS if secret in kept] == []
    assert standing_events(sandbox) == LEFT


def test_a_person_leaves_the_lake_and_the_ledger_and_stays_out(sandbox):
    land_history(sandbox)
    assert all(secret in everything_kept(sandbox) for secret in SECRETS)

    findings = sandbox.erase("user-ann")

    assert findings.visitors == {"ann-phone", "ann-old-tablet", "family-pc"}
    assert +findings.rows == {"events": 6, "users": 1, "referrals": 1}
    assert (+findings.rejects, findings.superseded_files) == ({"events": 2}, 1)
    assert findings.landing_files == {
        *(SG + "old.jsonl", SG + "a.jsonl", AU + "b.jsonl.gz", "users/sg/2026-03-02/u.csv"),
        *("referrals/sg/2026-03-02/r.json", "wallets/sg/2026-03-02/w.json"),
    }
    assert_clean(sandbox)

    for file in (sandbox.root / "landing").rglob("*.*"):
        file.write_bytes(file.read_bytes())
    take_in(sandbox)
    assert_clean(sandbox)
    assert {job.status for job in sandbox.project.ledger.between()} == {Status.SUCCESS}


@pytest.mark.parametrize("deletions", [0, 1, 3])
def test_repeating_an_interrupted_erasure_finishes_it(sandbox, monkeypatch, deletions):
    land_history(sandbox)
    project, allowed = sandbox.project, iter(range(deletions))
    delete = project.lake.delete

    def delete_or_die(key):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        delete(key)

    monkeypatch.setattr(project.lake, "delete", delete_or_die)
    with pytest.raises(KeyboardInterrupt):
        remove(project, find(project, "user-ann"))
    sandbox.erase("user-ann")
    assert_clean(sandbox)


def test_a_worker_that_started_before_the_erasure_reads_its_file_again(sandbox, monkeypatch):
    sandbox.land(SG + "a.jsonl", view("ann-phone", "10:00", userId="user-ann"), view("bob", "10:00"))
    add = Lake.add

    def add_after_erasure(lake, file, delivery, content_hash):
        if not delivery.erased:
            sandbox.erase("user-ann")
        return add(lake, file, delivery, content_hash)

    monkeypatch.setattr(Lake, "add", add_after_erasure)
    take_in(sandbox)
    assert "ann-phone" not in everything_kept(sandbox)
    take_in(sandbox)
    assert standing_events(sandbox) == [("bob", None)]


def test_a_visitor_id_does_not_erase_the_user_whose_id_reads_the_same(sandbox):
    sandbox.land(SG + "a.jsonl", view("7", "10:00", userId="3"), view("x", "10:00", userId="7"))
    take_in(sandbox)
    sandbox.erase("3")
    assert standing_events(sandbox) == [("x", "7")]


def test_rows_that_name_the_person_in_an_undeclared_field_are_pointed_out(sandbox):
    payment = {"event_id": "e", "payment_id": "p", "timestamp": 1777888800, "payer": "user-ann"}
    sandbox.land("payment_events/sg/2026-03-02/p.json", payment)
    take_in(sandbox)
    (sandbox.root / "landing/payment_events/sg/2026-03-02/p.json").unlink()
    assert +sandbox.erase("user-ann").kept == {"payment_events": 1}

    sandbox.configure(sources={"payment_events": {"columns": {"payer": "text"}, "person": "payer"}})
    sandbox.erase("user-ann")
    assert "user-ann" not in everything_kept(sandbox)


def test_a_long_list_is_spread_over_notes_that_dynamodb_can_hold(sandbox, monkeypatch):
    ledger, sizes = sandbox.project.ledger, []
    set_note = ledger.set_note
    monkeypatch.setattr(
        ledger, "set_note", lambda name, text: (sizes.append(len(text)), set_note(name, text))
    )
    first, second = hashes_of("a", map(str, range(5000))), hashes_of("b", map(str, range(4000, 9000)))
    add_erased(ledger, first)
    add_erased(ledger, second)
    assert erased_hashes(sandbox.project.ledger) == first | second
    assert max(sizes) < 300_000


def test_the_command_asks_first_and_clears_every_table(sandbox):
    land_history(sandbox)
    (sandbox.root / "landing/wallets/sg/2026-03-02/w.json").unlink()
    sandbox.update()

    def tables_holding(text):
        warehouse = sandbox.project.warehouse
        with warehouse.session():
            return {
                ".".join(table)
                for table in warehouse.tables()
                if text in str(warehouse.query(f"from {warehouse.relation(*table)}").rows)
            }

    refused = sandbox.cli("erase", "--user", "user-ann", input="n\n", status=1)
    assert "events: 6 rows, 2 rejects" in refused.stdout
    assert {"raw.rejects", "raw.events_au", "marts.sessions"} <= tables_holding("ann-phone")

    done = sandbox.cli("erase", "--user", "user-ann", input="y\n")
    assert AU + "b.jsonl.gz" in done.stdout
    assert [tables_holding(text) for text in ("'user-ann'", *SECRETS[1:])] == [set()] * 4
    assert sandbox.rows("select visitor_id, user_id from marts.sessions order by 1") == LEFT[:4]
    sandbox.cli("verify")
