"""Looks at each MongoDB or Postgres feed, and requests `extract` runs for those with changes."""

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
from headrace.runs import FINISHED, UNFINISHED, own_runs
from headrace_assets import stages
from headrace_assets.extract.assets import feed_checks
from headrace_assets.extract.extracting import Work, blocked_feeds, survey
from headrace_assets.extract.feeds import feeds, health_of
from headrace_assets.extract.slots import move_slots_on
from headrace_resources.project import Project

LOOK_SECONDS = 15
_WORK = "headrace/extracts"
# After a failed run.
_REST_SECONDS = 120
# How often a feed that is in trouble shows its checks anew.
_SHOWN_SECONDS = 300


def _resting(instance: DagsterInstance) -> set[AssetKey]:
    return {
        key
        for record in own_runs(instance, RunsFilter(job_name=EXTRACT_JOB, statuses=FINISHED), 10)
        if record.dagster_run.is_failure and time.time() - (record.end_time or 0) < _REST_SECONDS
        for key in record.dagster_run.asset_selection or ()
    }


def database_tick(
    project: Project, context: SensorEvaluationContext, loaded: set[AssetKey], kind: str
) -> SensorResult:
    """`kind` is mongodb or postgres. Each has a sensor, so that a slow server of one holds up no other."""
    unfinished = own_runs(context.instance, RunsFilter(job_name=EXTRACT_JOB, statuses=UNFINISHED))
    going = [record.dagster_run for record in unfinished]
    taken = {key for run in going for key in run.asset_selection or loaded} | _resting(context.instance)
    extractors = {
        key: found
        for found in stages.extractors(project)
        if (key := AssetKey(found.feed.key)) in loaded and found.feed.settings.kind == kind
    }
    due = survey([found for key, found in extractors.items() if key not in taken], on_schedule=True)
    of_kind = [feed for feed in feeds(project.config) if feed.settings.kind == kind]
    move_slots_on(of_kind, project.ledger, blocked_feeds(due))
    # One run of each kind at a time, so that changes do not wait for a snapshot's end.
    requests = [
        RunRequest(asset_selection=keys, asset_check_keys=[], tags={_WORK: work.name.lower()})
        for work in (Work.CHANGES, Work.SNAPSHOT)
        if (keys := [key for key, found in extractors.items() if due.get(found) is work])
        and not any(
            run.tags.get(_WORK) == work.name.lower() and extractors.keys() & (run.asset_selection or ())
            for run in going
        )
    ]
    shown: dict[str, int] = json.loads(context.cursor or "{}")
    events: list[AssetCheckEvaluation | AssetObservation] = []
    for key, found in extractors.items():
        checks = feed_checks(found.feed, project.ledger)
        state = 0 if all(check.passed for check in checks) else int(time.time() // _SHOWN_SECONDS)
        if shown.get(found.feed.name) != state:
            shown[found.feed.name] = state
            lag_seconds = round(health_of(project.ledger, found.feed).lag_seconds, 1)
            events += [*checks, AssetObservation(key, metadata={"lag_seconds": lag_seconds})]
    return SensorResult(
        run_requests=requests,
        asset_events=events,
        skip_reason=None if requests else f"{len(due)} sources are waiting, {len(going)} runs are going.",
        cursor=json.dumps(shown),
    )
