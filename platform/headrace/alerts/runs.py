"""Incidents of runs: a failure that names no model or export, and what holds runs back."""

from typing import Literal

from dagster import (
    DagsterEvent,
    DagsterEventType,
    DagsterInstance,
    DagsterRun,
    EventLogRecord,
    RunStatusChangeRecordsFilter,
    SensorEvaluationContext,
)

from headrace.alerts.incidents import Alert, Incidents
from headrace.launcher.tags import OUTCOME
from headrace.own_code import broken_files
from headrace.ownership import is_own, is_own_step, own_steps
from headrace.run_configs import INGEST_JOB
from headrace.runs import job_label
from headrace.sensors.pace import spending_stop
from headrace_resources.project import Project

_ENDINGS: list[Literal[DagsterEventType.RUN_SUCCESS, DagsterEventType.RUN_FAILURE]] = [
    DagsterEventType.RUN_SUCCESS,
    DagsterEventType.RUN_FAILURE,
]
_RUNS_PER_TICK = 200
_MODEL_STEPS = {"models", "rebuild_aside", "compare"}


def _endings(instance: DagsterInstance, incidents: Incidents) -> list[EventLogRecord]:
    since = incidents.since if incidents.after_event is None else None
    filters = [
        RunStatusChangeRecordsFilter(ending, after_storage_id=incidents.after_event, after_timestamp=since)
        for ending in _ENDINGS
    ]
    # A run may end between the two reads. Stopping at what was there before leaves no gap.
    last = max(
        (
            found.storage_id
            for wanted in filters
            for found in instance.fetch_run_status_changes(wanted, 1).records
        ),
        default=0,
    )
    endings = [
        found
        for wanted in filters
        for found in instance.fetch_run_status_changes(wanted, _RUNS_PER_TICK, ascending=True).records
        if found.storage_id <= last
    ]
    return sorted(endings, key=lambda found: found.storage_id)[:_RUNS_PER_TICK]


class _FinishedRun:
    def __init__(self, project: Project, context: SensorEvaluationContext, run: DagsterRun) -> None:
        self._config, self._context, self._run = project.config, context, run
        self._is_own = is_own(context.instance, run)
        self._page = f"runs/{run.run_id}"
        self._subject = f"{job_label(run)} job"

    def _events(self, kind: DagsterEventType) -> list[DagsterEvent]:
        """The events of Headrace's steps. A team's job can have other steps beside them."""
        instance, run = self._context.instance, self._run
        entries = instance.all_logs(run.run_id, kind)
        return [entry.get_dagster_event() for entry in entries if is_own_step(instance, run, entry.step_key)]

    def _names_an_asset(self) -> bool:
        """A failed model or export is in the list of problems, and has its own alert."""
        events = self._events(DagsterEventType.ASSET_OBSERVATION)
        return any("error" in event.asset_observation_data.asset_observation.metadata for event in events)

    def _failure(self, ending: DagsterEvent) -> Alert:
        owners, cause = self._config.owners, ending.message or "The run failed."
        step = next(iter(self._events(DagsterEventType.STEP_FAILURE)), None)
        if step and (ours := step.step_failure_data.user_failure_data):
            cause = ours.description or cause
        elif (failure := step.step_failure_data if step else ending.job_failure_data) and failure.error:
            cause = (failure.error.cause or failure.error).message.strip() or cause
        owner = owners.models if step and step.step_key in _MODEL_STEPS else owners.raw
        return Alert(state="Failed", subject=self._subject, owner=owner, cause=cause, page=self._page)

    def tell(self, incidents: Incidents, ending: DagsterEvent) -> None:
        run, told = self._run, len(incidents.unsent)
        if not run.is_success:
            if not self._names_an_asset() and (self._is_own or self._events(DagsterEventType.STEP_FAILURE)):
                incidents.begin("run", self._failure(ending))
            return
        incidents.end("run", self._subject, "A later run succeeded.", self._page)
        is_wanted = self._config.alerts.on_success and self._is_own and run.job_name != INGEST_JOB
        if is_wanted and len(incidents.unsent) == told:
            owner, cause = self._config.owners.raw, "Every step passed."
            incidents.unsent.append(
                Alert(state="Succeeded", subject=self._subject, owner=owner, cause=cause, page=self._page)
            )


def _is_watched(instance: DagsterInstance, run: DagsterRun) -> bool:
    if not is_own(instance, run):
        return bool(own_steps(instance, run))
    # The dispatcher tries its own ingest runs again; when it gives up, their files fail.
    return not (run.is_failure and run.job_name == INGEST_JOB and OUTCOME in run.tags)


def watch_runs(project: Project, context: SensorEvaluationContext, incidents: Incidents) -> None:
    for ending in _endings(context.instance, incidents):
        run = context.instance.get_run_by_id(ending.run_id)
        if run and _is_watched(context.instance, run):
            _FinishedRun(project, context, run).tell(incidents, ending.event_log_entry.get_dagster_event())
        incidents.after_event = ending.storage_id


def watch_own_code(project: Project, context: SensorEvaluationContext, incidents: Incidents) -> None:
    """A file in `defs/` that does not load starts no run that could fail."""
    broken = {key.to_user_string(): error for key, error in broken_files(context.repository_def).items()}
    for file, error in broken.items():
        owner = project.config.owners.models
        incidents.begin(
            "code", Alert(state="Failed", subject=file, owner=owner, cause=error, page=f"assets/{file}")
        )
    for file in incidents.of("code").keys() - broken.keys():
        incidents.end("code", file, "It no longer fails to load.", "assets")


def watch_spending(project: Project, context: SensorEvaluationContext, incidents: Incidents) -> None:
    subject, owner = "automatic updates", project.config.owners.models
    if cause := spending_stop(project):
        incidents.begin(
            "budget", Alert(state="Failed", subject=subject, owner=owner, cause=cause, page="automation")
        )
    else:
        incidents.end("budget", subject, "Updates may run again.", "automation")
