"""Kills, races and locks."""

import os
import signal
import subprocess
import time

import duckdb
import pytest

from headrace.instance import open_instance
from headrace_assets.verification.comparing import verify
from headrace_resources.ledger import Status
from support.projects import HEADRACE, Sandbox, view
from support.traces import files_holding

COUNTS = "select count(*), sum(event_count) from marts.sessions"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    off = dict.fromkeys(["payment_events", "users", "profiles", "wallets", "referrals"], False)
    sandbox = Sandbox(tmp_path_factory.mktemp("shop"), sources=off)
    land_wave(sandbox, "10:00")
    sandbox.cli("run")
    return sandbox


def land_wave(sandbox, at):
    for file in range(10):
        rows = [view(f"v{file}-{number}", at) for number in range(100)]
        sandbox.land(f"events/sg/2026-03-02/{at}-{file}.jsonl", *rows)


def start(sandbox, *arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([HEADRACE, *arguments], cwd=sandbox.root, start_new_session=True, **pipes)


def kill_when(sandbox, has_come, *, children_too):
    process = start(sandbox, "run")
    while not has_come():
        assert process.poll() is None, process.communicate()
        time.sleep(0.002)
    (os.killpg if children_too else os.kill)(process.pid, signal.SIGKILL)
    process.communicate()


def test_a_run_after_kills_in_each_phase_gives_the_right_tables(shop):
    land_wave(shop, "10:10")
    ledger, compiled = shop.project.ledger, shop.root / ".headrace/dev/dbt/target/compiled"
    loaded_before = ledger.note("warehouse")

    def dbt_reaches(model):
        since = time.time()
        return lambda: any(file.stat().st_mtime > since for file in compiled.rglob(f"{model}.sql"))

    kill_when(shop, lambda: any(ledger.with_status(Status.PROCESSING)), children_too=True)
    kill_when(shop, lambda: ledger.note("warehouse") != loaded_before, children_too=True)
    kill_when(shop, dbt_reaches("int_session_activity"), children_too=True)
    kill_when(shop, dbt_reaches("int_visitor_context"), children_too=False)
    assert shop.rows(COUNTS) in ([(1000, 1000)], [(1000, 2000)])

    shop.cli("run")
    assert shop.rows(COUNTS) == [(1000, 2000)]
    assert verify(shop.project) == []
    with open_instance(shop.project) as instance:
        assert all(run.is_finished for run in instance.get_runs())


def test_two_runs_queue_and_a_reader_sees_only_whole_states(shop):
    (before,) = shop.rows(COUNTS)
    land_wave(shop, "10:20")
    runs, seen = [start(shop, "run"), start(shop, "run")], set()
    while any(run.poll() is None for run in runs):
        seen.update(shop.rows(COUNTS))
        time.sleep(0.5)
    said = ["".join(run.communicate()) for run in runs]
    assert [run.returncode for run in runs] == [0, 0], said
    assert sorted(("Waiting for another" in text, "Nothing new" in text) for text in said) == [
        (False, False),
        (True, True),
    ]
    assert seen | set(shop.rows(COUNTS)) == {before, (1000, before[1] + 1000)}


def test_a_held_warehouse_is_waited_for_and_its_holder_named(shop):
    with duckdb.connect(shop.project.warehouse.path):
        waiting = start(shop, "query", "select 42 as answer", "--format", "csv")
        assert f"PID {os.getpid()}" in waiting.stderr.readline()
        shop.configure(warehouse={"lock_wait_seconds": 0})
        assert f"PID {os.getpid()}); close it" in shop.cli("run", status=1).stderr
    assert waiting.communicate()[0] == "answer\n42\n"


def test_a_warehouses_message_reaches_the_terminal_and_no_part_of_history(sandbox):
    sandbox.configure(built_in=False, sources={"notes": {"columns": {"id": "text"}}})
    sandbox.write({"models/numbers.sql": "select id::integer as n from {{ ref('stg_notes') }}"})
    sandbox.land("notes/sg/2026-03-02/a.jsonl", {"id": "ann@home.example"})
    assert "ann@home.example" in sandbox.cli("run", status=1).stderr
    history = sandbox.project.work_folder / "dagster"
    assert files_holding(history, "the warehouse refused it")
    assert files_holding(history, "ann@home") == []
