"""`plan`, `diff` and `status` leave the ledger and the lake as they find them."""

import sqlite3
from contextlib import closing

from headrace_resources.migrations import FORMAT


def stored(sandbox):
    project = sandbox.project
    ledger, lake = (
        sandbox.root / project.location(place) for place in (project.config.ledger, project.config.lake)
    )
    return {file: file.read_bytes() for file in [ledger, *lake.rglob("*")] if file.is_file()}


def test_an_older_ledger_stops_them_and_is_not_migrated(sandbox):
    sandbox.configure(built_in=False, sources={"notes": {"columns": {"id": "text"}}})
    sandbox.land("notes/sg/a.jsonl", b'{"id": "cut sho')
    sandbox.ingest()
    ledger = sandbox.project.ledger
    ledger.set_note("format", "1")
    with closing(sqlite3.connect(ledger.url)) as older:
        older.execute("drop index jobs_by_source")
    before = stored(sandbox)
    for command in ("plan", "diff", "status"):
        said = " ".join(sandbox.cli(command, status=2).stderr.split())
        assert f"has format 1 and this Headrace reads {FORMAT}" in said
        assert stored(sandbox) == before
    assert sandbox.project.ledger.note("format") == str(FORMAT)


def test_a_project_that_never_ran_gets_no_ledger_and_no_lake(sandbox):
    sandbox.configure(built_in=False, sources={"notes": {"columns": {"id": "text"}}})
    sandbox.land("notes/sg/a.jsonl", {"id": "a"})
    assert "raw.notes_sg" in sandbox.cli("plan").stdout
    sandbox.cli("diff")
    assert "not in the tables yet" in sandbox.cli("status", status=1).stdout
    assert stored(sandbox) == {}
