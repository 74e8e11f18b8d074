"""What an erasure does to Dagster's history and to messages."""

import json

import pytest
from dagster import DagsterInstance, in_process_executor, job, op
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteInstigatorOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    SensorInstigatorData,
    TickData,
    TickStatus,
)

from headrace.instance import open_instance
from headrace.redaction import redact_history
from headrace_assets.erasure.traces import Redactor
from support.own_runs import execute_as_own
from support.traces import files_holding

MESSAGES = {
    "Loaded 7 files; the bob job failed in line 7": None,
    "Could not convert string '77' of bobby": None,
    "user-annabel is no user": None,
    "Could not convert string '7' to DATE\nLINE 7": "Could not convert string (erased)\nLINE 7",
    'Duplicate key "id: bob, mail: b@x.example"': "Duplicate key (erased)",
    "new field seen.user-ann in a.jsonl": "new field seen (erased) in a.jsonl",
    'new field n in a, such as 7 (line 1), "user-a (line 2)': "new field n in a, such as (erased)",
    "line 7: balance: 'a@x.example' is not a number": "line 7: balance: (erased) is not a number",
    'test t: fail if != 0: [{"mail": "a@x.example"}]': "test t: fail if != 0: (erased)",
    "marts.t: 1 rows differ\n  {'mail': 'a@x.example'}": "marts.t: 1 rows differ\n  (erased)",
}


@pytest.mark.parametrize("message", MESSAGES)
def test_a_message_loses_quoted_rows_and_keeps_its_counts_and_words(message):
    assert Redactor({"7", "bob", "user-ann"})(message) == (MESSAGES[message] or message)


@op
def quoting(context):
    context.log.warning("line 7: created_at: 'user-ann' is not a time")


@job(executor_def=in_process_executor)
def logging_job():
    quoting()


@pytest.mark.parametrize("storage", ["embedded", "stock"])
def test_events_cursors_ticks_and_log_files_lose_the_id_while_others_have_them_open(sandbox, storage):
    def opened():
        if storage == "stock":
            return DagsterInstance.local_temp(str(sandbox.root))
        return open_instance(sandbox.project)

    cursor = json.dumps(
        {"unsent": [{"subject": "7", "cause": "id: 'user-ann' is not text"}], "after_event": 7}
    )
    repository = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("headrace"), "repository")
    origin, kind = RemoteInstigatorOrigin(repository, "alerts"), InstigatorType.SENSOR
    state = InstigatorState(origin, kind, InstigatorStatus.RUNNING, SensorInstigatorData(cursor=cursor))
    ids = origin.get_id(), state.selector_id
    with opened() as daemon, opened() as instance:
        run_id = execute_as_own(logging_job, daemon)
        daemon.add_instigator_state(state)
        daemon.create_tick(
            TickData(ids[0], "alerts", kind, TickStatus.SKIPPED, 1.0, cursor=cursor, selector_id=ids[1])
        )
        log = sandbox.root / daemon.storage_directory() / run_id / "compute_logs" / "step.err"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text("7 rows\nbad value: 'user-ann'\n")
        assert len(files_holding(sandbox.root, "user-ann")) >= 3

        redact_history(instance, Redactor({"user-ann", "7"}))

        assert files_holding(sandbox.root, "user-ann") == []
        assert "line 7: created_at: (erased) is not a time" in str(daemon.all_logs(run_id))
        kept = cursor.replace("'user-ann'", "(erased)")
        assert daemon.get_instigator_state(*ids).instigator_data.cursor == kept
        assert [tick.cursor for tick in daemon.get_ticks(*ids)] == [kept]
        assert log.read_text() == "7 rows\nbad value: (erased)\n"
