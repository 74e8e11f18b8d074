"""The run launcher that `dagster.yaml` names. Its settings are the `workers` section of `headrace.yaml`."""

from functools import cached_property
from typing import TYPE_CHECKING

from dagster import DagsterRun, DefaultRunLauncher
from dagster._core.errors import DagsterUserCodeUnreachableError
from dagster._core.launcher.base import CheckRunHealthResult, LaunchRunContext, WorkerStatus

from headrace.launcher import tags
from headrace.launcher.fitness import require_shared_instance
from headrace.launcher.history import pending_jobs_of, setbacks
from headrace.launcher.local import is_lost
from headrace.launcher.placement import Placement, place
from headrace.run_configs import INGEST_JOB
from headrace_resources.errors import UsageError
from headrace_resources.project import Project

if TYPE_CHECKING:
    from headrace.launcher.ecs import WorkerLauncher


class SpotRunLauncher(DefaultRunLauncher):
    """Sends heavy `ingest` runs to ECS, and keeps every other run beside the daemon."""

    @cached_property
    def _project(self) -> Project:
        return Project.find()

    @cached_property
    def _remote(self) -> "WorkerLauncher":
        """Made on first use: it calls AWS, and every process that opens the instance has a launcher."""
        from headrace.launcher.ecs import WorkerLauncher

        if self._project.config.workers is None:
            raise UsageError("this run is on ECS, and headrace.yaml has no workers section; restore it")
        require_shared_instance(self._instance)
        launcher = WorkerLauncher(self._project.config.workers)
        launcher.register_instance(self._instance)
        return launcher

    def _placement(self, run: DagsterRun) -> Placement | None:
        if run.job_name != INGEST_JOB or (settings := self._project.config.workers) is None:
            return None
        jobs = pending_jobs_of(self._project, run)
        file_bytes = [job.size for job in jobs]
        batch_bytes = int(run.tags.get(tags.BYTES, sum(file_bytes)))
        return place(settings, batch_bytes, file_bytes, list(setbacks(self._instance, jobs).values()))

    def launch_run(self, context: LaunchRunContext) -> None:
        if placement := self._placement(context.dagster_run):
            self._remote.launch(context, placement)
        else:
            super().launch_run(context)

    def terminate(self, run_id: str) -> bool:
        run = self._instance.get_run_by_id(run_id)
        if run and tags.is_remote(run):
            return bool(self._remote.terminate(run_id))
        try:
            return bool(super().terminate(run_id))  # type: ignore[no-untyped-call]
        except DagsterUserCodeUnreachableError:
            return True  # It is marked as cancelling, and the daemon relays that.

    @property
    def supports_check_run_worker_health(self) -> bool:
        return True

    def check_run_worker_health(self, run: DagsterRun) -> CheckRunHealthResult:
        # Supervision watches tasks: it also sees those that stop while starting or exit with 0.
        if is_lost(run):
            return CheckRunHealthResult(WorkerStatus.NOT_FOUND, "The code server that ran it is gone.")
        return CheckRunHealthResult(WorkerStatus.RUNNING)
