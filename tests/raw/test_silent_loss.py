"""Changes of settings reach what is stored, and nothing is left out without a word."""

import pytest

from headrace_assets import stages
from headrace_assets.lake import reading
from headrace_assets.lake.assets import unmatched_checks
from headrace_assets.lake.backlog import failing_jobs
from headrace_resources import notices
from support.projects import view

DAY = "sg/2026-03-02"
STOCK = {"shape": "snapshots", "key": "sku", "columns": {"sku": "text", "count": "integer"}}


@pytest.fixture
def warnings():
    said = []
    with notices.listening(lambda level, message: level > notices.SUMMARY and said.append(message)):
        yield said


def users(sandbox, **source):
    sandbox.configure(sources={"users": source})
    sandbox.load()
    return sandbox.rows("select country, id from (from raw.users_sg union all from raw.users_au) order by 2")


def serious(loaded):
    return [problem for job in loaded.jobs if (problem := loaded.serious_rejects(job))]


@pytest.mark.parametrize("is_in_landing", [True, False])
def test_rows_follow_the_pattern(sandbox, warnings, is_in_landing):
    files = [sandbox.land(f"in/{DAY}/{name}.jsonl", {"_id": name}) for name in ("live", "test")]
    assert users(sandbox, pattern="in/{country}/{day}/*") == [("sg", "live"), ("sg", "test")]
    for file in [] if is_in_landing else files:
        file.unlink()
    assert users(sandbox, pattern="in/{country}/{day}/live*") == [("sg", "live")]
    assert warnings == [f"Withdrawn until a source matches them again (1):\n  in/{DAY}/test.jsonl"]
    both = ["in/sg/{day}/live*", "in/sg/{day}/test*"]
    assert users(sandbox, pattern=both, country="au") == [("au", "live"), ("au", "test")]


def test_a_file_that_two_sources_match_fails_and_keeps_its_rows(sandbox):
    sandbox.land(f"users/{DAY}/a.jsonl", {"_id": "a"})
    sandbox.load()
    greedy = {"pattern": "*/{country}/{day}/*", "columns": {"id": "text"}}
    for sources, errors in [({"all": greedy}, ["the sources users and all match it"]), ({}, [])]:
        sandbox.configure(sources=sources)
        sandbox.load()
        assert [job.error.partition(";")[0] for job in failing_jobs(sandbox.project.ledger)] == errors
        assert sandbox.rows("select id from raw.users_sg") == [("a",)]


def test_a_file_under_an_unknown_country_fails_its_sources_check_until_it_loads(sandbox):
    def failing():
        sandbox.ingest()
        checks = unmatched_checks(sandbox.project.config, sandbox.project.ledger)
        return {
            check.asset_key.path[1]: check.metadata["problems"].value for check in checks if not check.passed
        }

    sandbox.land("users/fr/2026-03-02/a.jsonl", {"_id": "a"})
    sandbox.land("readme.txt", b"hello")
    [(source, problem)] = failing().items()
    assert source == "users" and problem.startswith("users/fr/2026-03-02/a.jsonl is not loaded")
    sandbox.configure(countries={"fr": "Europe/Paris"})
    assert failing() == {}


@pytest.mark.parametrize(("good", "bad", "fails"), [(20, 9, False), (90, 10, False), (89, 10, True)])
def test_many_bad_rows_fail_the_run_that_loads_them(sandbox, good, bad, fails):
    sandbox.land(f"events/{DAY}/a.jsonl", *[view(f"v{n}", "10:00") for n in range(good)], *["{cut"] * bad)
    assert serious(sandbox.load()) == [f"events/{DAY}/a.jsonl: {bad} of {good + bad} rows are bad"] * fails
    assert serious(sandbox.load()) == []


def test_a_bad_row_that_holds_back_deletions_fails_the_run(sandbox):
    def snapshot(day, *rows):
        sandbox.land(f"stock/sg/{day}/a.jsonl", *rows)
        sandbox.land(f"stock/sg/{day}/_SUCCESS", b"")
        return serious(sandbox.load())

    sandbox.configure(sources={"stock": STOCK})
    rows = [{"sku": "a"}, {"sku": "b"}, {"sku": "c", "count": "many"}]
    assert snapshot("2026-03-01", *rows) == [], "there is nothing yet to delete"
    assert snapshot("2026-03-02", *rows) == [
        "stock/sg/2026-03-02/a.jsonl: its bad rows hold back the snapshot's deletions"
    ]
    assert snapshot("2026-03-03", {"sku": "a"}) == []
    assert sandbox.rows("select sku from raw.stock_sg") == [("a",)]


def test_a_new_encoding_names_the_files_that_it_missed(sandbox, warnings):
    gone, _ = (sandbox.land(f"users/{DAY}/{name}.csv", b"_id,email\n\xe8,a\n") for name in ("gone", "here"))
    users(sandbox, encoding="cp1252")
    gone.unlink()
    assert users(sandbox, encoding="cp1250") == [("sg", "è"), ("sg", "č")]
    [warning] = warnings
    assert warning.endswith(f"reaches these only if they land again (1):\n  users/{DAY}/gone.csv")
    sandbox.land(f"users/{DAY}/gone.csv", b"_id,email\n\xe8,a\n")
    assert users(sandbox, encoding="cp1250") == [("sg", "č")] * 2


def test_a_new_reader_reaches_every_file_in_the_lake(sandbox, monkeypatch):
    gone, _ = (sandbox.land(f"users/{DAY}/{name}.jsonl", {"_id": name}) for name in ("gone", "here"))
    before = {version.key for version in sandbox.load().added.values()}
    gone.unlink()
    monkeypatch.setattr(reading, "VERSION", reading.VERSION + 1)
    after = {version.key for version in sandbox.load().added.values()}
    assert len(after - before) == 2


def test_a_crash_between_a_load_and_its_record_loses_no_news(sandbox):
    sandbox.land(f"users/{DAY}/a.jsonl", {"_id": "a"})
    sandbox.ingest()
    with pytest.raises(KeyboardInterrupt), stages.loader(sandbox.project).loading():
        raise KeyboardInterrupt
    loaded = sandbox.load()
    assert not loaded.plan.sources
    assert [(job.day, loaded.added[job.path].rows) for job in loaded.jobs] == [("2026-03-02", {"sg": 1})]
