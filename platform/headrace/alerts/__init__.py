"""Slack alerts. One sensor polls, because run-status sensors fall behind when many runs end at once."""

import os
import time
from collections.abc import Callable

from dagster import DefaultSensorStatus, SensorDefinition, SensorEvaluationContext, SensorResult, sensor

from headrace.alerts.incidents import Incidents
from headrace.alerts.lag import watch_lag
from headrace.alerts.landing import watch_bad_rows, watch_files, watch_tables
from headrace.alerts.messages import ALERTS_PER_POST, message
from headrace.alerts.models import watch_models
from headrace.alerts.runs import watch_own_code, watch_runs, watch_spending
from headrace.sensors.current import CurrentProject
from headrace_resources import slack
from headrace_resources.errors import HeadraceError, UsageError
from headrace_resources.project import Project

# While this many wait for Slack, nothing more is read. Runs and failed files keep until there is room.
_MOST_UNSENT = 200
_SENDING_SECONDS = 20
_Watch = Callable[[Project, SensorEvaluationContext, Incidents], None]
_WATCHES: list[_Watch] = [
    watch_runs,
    watch_own_code,
    watch_spending,
    watch_files,
    watch_bad_rows,
    watch_tables,
    watch_lag,
]


def _send(project: Project, webhook: str, incidents: Incidents) -> None:
    deadline = time.monotonic() + _SENDING_SECONDS
    while incidents.unsent and time.monotonic() < deadline:
        slack.post(
            webhook, message(incidents.unsent[:ALERTS_PER_POST], project.config.ui_url, project.environment)
        )
        del incidents.unsent[:ALERTS_PER_POST]


def _tick(project: Project, context: SensorEvaluationContext, watches: list[_Watch]) -> SensorResult:
    variable = project.config.alerts.webhook_variable
    if not (webhook := os.environ.get(variable, "").strip()):
        return SensorResult(
            skip_reason="Alerts are off. Set the variable that alerts.webhook_variable names."
        )
    incidents = Incidents.model_validate_json(context.cursor or "{}")
    troubles = []
    for watch in watches:
        try:
            if len(incidents.unsent) < _MOST_UNSENT:
                watch(project, context, incidents)
        except HeadraceError as error:  # A ledger that is out of reach must not hide the runs that it fails.
            troubles.append(str(error))
    try:
        _send(project, webhook, incidents)
    except HeadraceError as error:
        troubles.append(f"{len(incidents.unsent)} alerts will be sent again: {error}")
    cursor = incidents.model_dump_json()
    # A failed tick shows in the UI but drops its cursor, so it fails only when there is nothing to keep.
    if troubles and cursor == context.cursor:
        raise HeadraceError(" ".join(troubles))
    return SensorResult(
        skip_reason=" ".join([f"{len(incidents.open)} incidents are open.", *troubles]), cursor=cursor
    )


def build_alert_sensors(project: Project) -> list[SensorDefinition]:
    current = CurrentProject(project)

    @sensor(
        description="Tells Slack of failed files, models and runs, of stale data, and of their recovery.",
        minimum_interval_seconds=project.config.alerts.check_seconds,
        default_status=DefaultSensorStatus.RUNNING,
    )
    def alerts(context: SensorEvaluationContext) -> SensorResult:
        try:
            found = current.get()
        except UsageError:  # Reading the models would generate dbt's files from settings that are gone.
            return _tick(project, context, _WATCHES)
        return _tick(found, context, [*_WATCHES, watch_models])

    return [alerts]
