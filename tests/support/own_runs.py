"""Records runs as the daemon does for Headrace's own code location, without executing them."""

import sys

from dagster import DagsterRun
from dagster._core.code_pointer import ModuleCodePointer
from dagster._core.origin import JobPythonOrigin, RepositoryPythonOrigin


def own_run(job_name, **fields):
    repository = RepositoryPythonOrigin(
        sys.executable, ModuleCodePointer("headrace.definitions", "defs", None)
    )
    return DagsterRun(job_name, **{"job_code_origin": JobPythonOrigin(job_name, repository)} | fields)


def execute_as_own(job, instance, **options):
    """Runs any job as if it came from the project's `defs/` folder. Returns the run's id."""
    from dagster._core.definitions.job_base import InMemoryJob
    from dagster._core.execution.api import execute_run

    origin = own_run(job.name).job_code_origin
    run = instance.create_run_for_job(job, job_code_origin=origin, **options)
    execute_run(InMemoryJob(job), run, instance)
    return run.run_id
