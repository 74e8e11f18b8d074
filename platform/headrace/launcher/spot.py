"""The run launcher that `dagster.yaml` names. Its settings are the `workers` section of `headrace.yaml`."""

from functools import cached_property

from dagster import DagsterRun, DefaultRunLauncher

from headrace.launcher import ecs, internals, tags
from headrace.launcher.fitness import require_shared_instance
from headrace.launcher.internals import CheckRunHealthResult, LaunchRunContext, WorkerStatus
from headrace.launcher.supervision import send_to_worker
from headrace.launcher.tasks import task_of
from headrace.ownership import is_own
from headrace.run_configs import INGEST_JOB
from headrace.runs import is_silent
from headrace_resources.project import Project


class SpotRunLauncher(DefaultRunLauncher):
    """Hands heavy `ingest` runs to dagster-aws's EcsRunLauncher, and keeps all others beside the daemon."""

    @cached_property
    def _project(self) -> Project:
        return Project.find()

    def launch_run(self, context: LaunchRunContext) -> None:
        run = context.dagster_run
        if run.job_name == INGEST_JOB and is_own(self._instance, run) and self._project.config.workers:
            require_shared_instance(self._instance)
            if send_to_worker(self._project, self._instance, run):
                return
        super().launch_run(context)

    def terminate(self, run_id: str) -> bool:
        run = self._instance.get_run_by_id(run_id)
        if run and tags.is_remote(run) and not run.is_finished:
            # Supervision ends a run whose task has stopped. With no task there is nothing to wait for.
            if not ecs.cancel(self._instance, run) and not task_of(run):
                self._instance.report_run_canceled(run)
            return True
        try:
            return bool(super().terminate(run_id))  # type: ignore[no-untyped-call]
        except internals.Unreachable:
            if not (run and is_own(self._instance, run)):
                raise
            return True  # It is marked as cancelling, and the daemon relays that.

    @property
    def supports_check_run_worker_health(self) -> bool:
        return True

    def check_run_worker_health(self, run: DagsterRun) -> CheckRunHealthResult:
        if not is_own(self._instance, run):  # The default launcher would not check it either.
            return CheckRunHealthResult(WorkerStatus.RUNNING)
        # Supervision watches tasks: it also sees those that stop while starting or exit with 0.
        is_alive = (tags.has_task(run) or None) if tags.is_remote(run) else internals.server_has(run)
        # Only a heartbeat shows the life of a command, or of a worker whose task was never recorded.
        if is_alive is False or (is_alive is None and is_silent(run)):
            return CheckRunHealthResult(WorkerStatus.NOT_FOUND, "The process that ran it is gone.")
        return CheckRunHealthResult(WorkerStatus.RUNNING)
