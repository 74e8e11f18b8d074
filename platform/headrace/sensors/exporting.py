"""Requests the exports that are behind. They have runs of their own, so an outage fails no update."""

import time

from dagster import AssetKey, RunRequest, RunsFilter, SensorEvaluationContext, SensorResult

from headrace.run_configs import EXPORT_JOB
from headrace.runs import UNFINISHED, own_runs, unfinished_updates
from headrace_assets.exports.offers import offered
from headrace_assets.exports.records import due_exports
from headrace_resources.project import Project

# For a run that fails before an export can note its try.
_REST_SECONDS = 10


def export_tick(project: Project, context: SensorEvaluationContext, loaded: set[AssetKey]) -> SensorResult:
    instance, built = context.instance, offered(project.ledger)
    names = due_exports(project.exports, project.ledger, is_unattended=True)
    # A model that is not offered may be about to be built. Otherwise its export must fail, and say why.
    if not built or unfinished_updates(instance):
        names = [name for name in names if project.exports[name].model in built]
    if not (keys := sorted(loaded.intersection(AssetKey(["exports", name]) for name in names))):
        return SensorResult(skip_reason="No export is due.")
    if own_runs(instance, RunsFilter(job_name=EXPORT_JOB, statuses=UNFINISHED)):
        return SensorResult(skip_reason="An export is going already.")
    for last in own_runs(instance, RunsFilter(job_name=EXPORT_JOB), limit=1):
        if last.dagster_run.is_failure and time.time() < (last.end_time or 0) + _REST_SECONDS:
            return SensorResult(skip_reason="The last export has just failed.")
    return SensorResult(run_requests=[RunRequest(job_name=EXPORT_JOB, asset_selection=keys)])
