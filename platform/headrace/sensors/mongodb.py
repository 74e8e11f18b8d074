"""Looks at each MongoDB feed, and requests `extract` runs for those with changes."""

import json
import time

from dagster import (
    AssetCheckEvaluation,
    AssetKey,
    AssetObservation,
    DagsterInstance,
    RunRequest,
    RunsFilter,
    SensorEvaluationContext,
    SensorResult,
)

from headrace.run_configs import EXTRACT_JOB
from headrace.runs import FINISHED, UNFINISHED
from headrace_assets import stages
from headrace_assets.extract.assets import lag_check
from headrace_assets.extract.feeds import Health
from headrace_resources.project import Project

LOOK_SECONDS = 15
_WORK = "headrace/extracts"
# After a failed run.
_REST_SECONDS = 120
# How often a feed that is in trouble shows its lag anew.
_SHOWN_SECONDS = 300


def _resting(instance: DagsterInstance) -> set[AssetKey]:
    return {
        key
        for record in instance.get_run_records(RunsFilter(job_name=EXTRACT_JOB, statuses=FINISHED), limit=10)
        if record.dagster_run.is_failure and time.time() - (record.end_time or 0) < _REST_SECONDS
        for key in record.dagster_run.asset_selection or ()
    }


def mongodb_tick(project: Project, context: SensorEvaluationContext, loaded: set[AssetKey]) -> SensorResult:
    from headrace_assets.extract.extracting import Work, survey

    going = context.instance.get_runs(RunsFilter(job_name=EXTRACT_JOB, statuses=UNFINISHED))
    taken = {key for run in going for key in run.asset_selection or loaded} | _resting(context.instance)
    extractors = {AssetKey(found.feed.key): found for found in stages.extractors(project)}
    extractors = {key: found for key, found in extractors.items() if key in loaded}
    due = survey([found for key, found in extractors.items() if key not in taken], on_schedule=True)
    # One run of each kind at a time, so that changes do not wait for a snapshot's end.
    requests = [
        RunRequest(asset_selection=keys, asset_check_keys=[], tags={_WORK: work.name.lower()})
        for work in (Work.CHANGES, Work.SNAPSHOT)
        if (keys := [key for key, found in extractors.items() if due.get(found) is work])
        and not any(run.tags.get(_WORK) == work.name.lower() for run in going)
    ]
    shown: dict[str, int] = json.loads(context.cursor or "{}")
    events: list[AssetCheckEvaluation | AssetObservation] = []
    for key, found in extractors.items():
        health = Health.of(project.ledger, found.feed)
        check = lag_check(found.feed, health)
        state = 0 if check.passed else int(time.time() // _SHOWN_SECONDS)
        if shown.get(found.feed.name) != state:
            shown[found.feed.name] = state
            events += [check, AssetObservation(key, metadata={"lag_seconds": round(health.lag_seconds, 1)})]
    return SensorResult(
        run_requests=requests,
        asset_events=events,
        skip_reason=None if requests else f"{len(due)} collections are waiting, {len(going)} runs are going.",
        cursor=json.dumps(shown),
    )
