import shutil

from headrace_assets.lake.cleaning import delete_superseded
from support.projects import retract, view

FILE = "events/sg/2026-03-02/a.jsonl"


def clean(sandbox, keep_seconds=0):
    return delete_superseded(sandbox.project.lake, sandbox.project.ledger, keep_seconds)


def rewrite(sandbox, *visitors):
    for visitor in visitors:
        sandbox.land(FILE, view(visitor, "10:00"))
        sandbox.ingest()


def test_only_versions_that_stayed_superseded_go(sandbox):
    sandbox.land("events/sg/2026-03-02/gone.jsonl", view("gone", "10:00"))
    sandbox.land("events/sg/2026-03-02/retracted.jsonl", view("retracted", "10:00"))
    rewrite(sandbox, "a", "b", "c")
    retract(sandbox.project, "events/sg/2026-03-02/retracted.jsonl")
    assert clean(sandbox) == clean(sandbox, keep_seconds=3600) == 0
    rewrite(sandbox, "a")
    shutil.rmtree(sandbox.root / "landing/events")
    assert [clean(sandbox) for _ in range(3)] == [1, 1, 0]
    assert len(list(sandbox.root.glob("data/dev/lake/events/**/*.parquet"))) == 3
    sandbox.load()
    assert sandbox.rows("select anonymous_id from raw.events_sg order by 1") == [("a",), ("gone",)]


def test_a_version_that_a_worker_writes_anew_at_that_instant_is_read_again(sandbox, monkeypatch):
    rewrite(sandbox, "a", "b")
    clean(sandbox)
    project = sandbox.project
    delete = project.lake.delete
    monkeypatch.setattr(project.lake, "delete", lambda key: rewrite(sandbox, "a") or delete(key))
    assert delete_superseded(project.lake, project.ledger, 0) == 1
    sandbox.load()
    assert sandbox.rows("select anonymous_id from raw.events_sg") == [("a",)]
