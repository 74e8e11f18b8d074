"""The private names of Dagster that the launcher and the sensors import.

tests/launcher/test_internals.py fails when one changes. They can go once Dagster has a public way to write a
launcher and its worker.
"""

import json
from contextlib import suppress

from dagster import DagsterEventType, DagsterInstance, DagsterRun, deserialize_value
from dagster._core.errors import DagsterUserCodeUnreachableError as Unreachable
from dagster._core.executor.child_process_executor import ChildProcessCrashException
from dagster._core.launcher.base import CheckRunHealthResult, LaunchRunContext, WorkerStatus
from dagster._core.storage.asset_check_execution_record import (
    COMPLETED_ASSET_CHECK_EXECUTION_RECORD_STATUSES as CHECK_RAN,
)
from dagster._core.storage.tags import GRPC_INFO_TAG, RUN_FAILURE_REASON_TAG
from dagster._grpc.client import DagsterGrpcClient
from dagster._grpc.impl import core_execute_run
from dagster._grpc.types import CancelExecutionRequest, GetCurrentRunsResult
from dagster._utils.interrupts import capture_interrupts

__all__ = ["CHECK_RAN", "CheckRunHealthResult", "LaunchRunContext", "Unreachable", "WorkerStatus"]
__all__ += ["capture_interrupts", "core_execute_run"]
START_TIMEOUT, TERMINATED = "START_TIMEOUT", "UNEXPECTED_TERMINATION"


def failure_reason(run: DagsterRun) -> str | None:
    return run.tags.get(RUN_FAILURE_REASON_TAG)


def step_was_killed(instance: DagsterInstance, run: DagsterRun) -> bool:
    failures = instance.all_logs(run.run_id, of_type=DagsterEventType.STEP_FAILURE)
    errors = (entry.get_dagster_event().step_failure_data.error for entry in failures)
    return any(error and error.cls_name == ChildProcessCrashException.__name__ for error in errors)


def _server_of(run: DagsterRun) -> DagsterGrpcClient | None:
    address = run.tags.get(GRPC_INFO_TAG)
    return DagsterGrpcClient(**json.loads(address)) if address else None


def server_has(run: DagsterRun) -> bool | None:
    """Whether the code server that started the run still runs it. None if no server started it."""
    if (server := _server_of(run)) is None:
        return None
    with suppress(Unreachable):
        return run.run_id in deserialize_value(server.get_current_runs(), GetCurrentRunsResult).current_runs
    return False


def cancel_on_server(run: DagsterRun) -> None:
    if server := _server_of(run):
        with suppress(Unreachable):
            server.cancel_execution(CancelExecutionRequest(run_id=run.run_id))
