"""Fails when a private interface of Dagster changes under the launcher."""

import inspect
import json
import re
from pathlib import Path

from dagster import DagsterRun, DefaultRunLauncher
from dagster._core.events import RunFailureReason
from dagster_aws.ecs import EcsRunLauncher

from headrace.launcher import internals


def test_no_other_module_of_the_launcher_imports_one():
    files = Path(internals.__file__).parent.glob("*.py")
    assert [file.name for file in files if re.search(r"dagster\w*\._", file.read_text())] == ["internals.py"]


def test_names_and_signatures_are_as_the_launcher_uses_them():
    inspect.signature(internals.core_execute_run).bind("job", "run", "instance", inject_env_vars=False)
    inspect.signature(internals.DagsterGrpcClient.cancel_execution).bind("self", "request")
    assert {internals.START_TIMEOUT, internals.TERMINATED} <= {reason.value for reason in RunFailureReason}
    assert "dagster_run" in internals.LaunchRunContext._fields
    assert "current_runs" in internals.GetCurrentRunsResult._fields
    assert "GRPC_INFO_TAG" in inspect.getsource(DefaultRunLauncher)


def test_dagster_aws_still_starts_a_task_through_the_method_that_the_launcher_overrides():
    assert "self._run_task," in inspect.getsource(EcsRunLauncher)


def test_a_code_server_that_is_gone_has_no_run(tmp_path):
    address = json.dumps({"host": "localhost", "socket": str(tmp_path / "gone")})
    run = DagsterRun("update", tags={internals.GRPC_INFO_TAG: address})
    assert (internals.server_has(run), internals.server_has(DagsterRun("update"))) == (False, None)
    internals.cancel_on_server(run)
