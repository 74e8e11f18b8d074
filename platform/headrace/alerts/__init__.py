"""Slack alerts. One sensor polls, because run-status sensors fall behind when many runs end at once."""

import os
import time

from dagster import DefaultSensorStatus, SensorDefinition, SensorEvaluationContext, SensorResult, sensor

from headrace.alerts.incidents import Incidents
from headrace.alerts.lag import watch_lag
from headrace.alerts.landing import watch_files, watch_tables
from headrace.alerts.messages import ALERTS_PER_POST, message
from headrace.alerts.runs import watch_own_code, watch_runs, watch_spending
from headrace_resources import slack
from headrace_resources.errors import HeadraceError
from headrace_resources.project import Project

# While this many wait for Slack, nothing more is read. Runs and failed files keep until there is room.
_MOST_UNSENT = 200
_SENDING_SECONDS = 20


def _send(project: Project, webhook: str, incidents: Incidents) -> None:
    deadline = time.monotonic() + _SENDING_SECONDS
    while incidents.unsent and time.monotonic() < deadline:
        slack.post(
            webhook, message(incidents.unsent[:ALERTS_PER_POST], project.config.ui_url, project.environment)
        )
        del incidents.unsent[:ALERTS_PER_POST]


def _tick(project: Project, context: SensorEvaluationContext) -> SensorResult:
    variable = project.config.alerts.webhook_variable
    if not (webhook := os.environ.get(variable, "").strip()):
        return SensorResult(
            skip_reason="Alerts are off. Set the variable that alerts.webhook_variable names."
        )
    incidents = Incidents.model_validate_json(context.cursor or "{}")
    troubles = []
    for watch in (watch_runs, watch_own_code, watch_spending, watch_files, watch_tables, watch_lag):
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
    @sensor(
        description="Tells Slack of failed files, models and runs, of stale data, and of their recovery.",
        minimum_interval_seconds=project.config.alerts.check_seconds,
        default_status=DefaultSensorStatus.RUNNING,
    )
    def alerts(context: SensorEvaluationContext) -> SensorResult:
        return _tick(project, context)

    return [alerts]
