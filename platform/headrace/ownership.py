"""Tells Headrace's runs, events and sensors from a team's own, in a Dagster instance that they share.

It goes by what Dagster itself records of a run: the module that it was loaded from, and the ops of its job.
A tag would not do, because runs from the UI and from earlier releases have none, and sensors copy tags.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from dagster import DagsterInstance, DagsterRun, EventLogEntry

# Everything in this code location is Headrace's, including the project's `defs/` folder.
_MODULE, _LOCATION = "headrace.definitions", "headrace"
# Dagster runs assets that are picked in the UI as __ASSET_JOB.
_JOBS = re.compile(r"update|ingest|backfill|extract|export|verify|rebuild|clean_up|__ASSET_JOB.*")
# Dagster numbers the copies of a step that it has to split. The last line is from the first release.
_STEPS = re.compile(
    r"(lake|raw|models)(_\d+)?|extract__.+|exports__.+|compare|rebuild_aside|delete_runs|delete_versions"
    r"|ingest_files|load|transform|recompute"
)
_RESOURCE_FIELDS = {"root", "environment"}
_ALWAYS_PRESENT_SENSORS = {"dispatcher", "reload_definitions"}
SENSORS_AND_SCHEDULES = _ALWAYS_PRESENT_SENSORS | {
    *("landing_folder", "landing_bucket", "landing_queue", "mongodb", "postgres", "exports", "status"),
    *("alerts", "catch_up", "verify", "clean_up"),
}


@dataclass(frozen=True)
class _JobSteps:
    own: frozenset[str] = frozenset()
    has_others: bool = False


# A snapshot's id is a hash of its content, so an entry never goes stale.
_steps_by_snapshot: dict[str, _JobSteps] = {}


def _read_steps(snapshot: Any) -> _JobSteps:
    """A step is Headrace's if it has one of Headrace's names and is given the Headrace resource."""

    def config_fields(definition: Any) -> set[str]:
        """Dagster records no fields for a resource that no step of the job uses."""
        field = definition.config_field_snap
        config = field and snapshot.config_schema_snapshot.all_config_snaps_by_key.get(field.type_key)
        return {found.name for found in config.fields or ()} if config else set()

    resources = snapshot.mode_def_snaps[0].resource_def_snaps
    projects = {resource.name for resource in resources if config_fields(resource) == _RESOURCE_FIELDS}
    ops = {op.name: op for op in snapshot.node_defs_snapshot.op_def_snaps}

    def is_headraces(step: Any) -> bool:
        name, op = step.node_name, ops.get(step.node_def_name)
        if not (op and projects and _STEPS.fullmatch(name)):
            return False
        # A team's asset under `exports/` may take the resource too, but it has no such setting.
        if name.startswith("exports__") and "resync" not in config_fields(op):
            return False
        return name == "delete_runs" or not projects.isdisjoint(op.required_resource_keys)

    steps = snapshot.dep_structure_snapshot.node_invocation_snaps
    own = frozenset(step.node_name for step in steps if is_headraces(step))
    return _JobSteps(own, has_others=len(own) < len(steps))


def _steps_of(instance: DagsterInstance, run: DagsterRun) -> _JobSteps:
    if not (snapshot_id := run.job_snapshot_id):
        return _JobSteps()
    if snapshot_id not in _steps_by_snapshot:
        _steps_by_snapshot[snapshot_id] = _read_steps(instance.get_job_snapshot(snapshot_id))
    return _steps_by_snapshot[snapshot_id]


def _is_from_own_location(run: DagsterRun) -> bool:
    pointer = run.job_code_origin and run.job_code_origin.repository_origin.code_pointer
    return getattr(pointer, "module", None) == _MODULE


def own_steps(instance: DagsterInstance, run: DagsterRun) -> frozenset[str]:
    """The keys of the run's steps that Headrace defines. A team's job can have some beside its own."""
    return _steps_of(instance, run).own


def is_own(instance: DagsterInstance, run: DagsterRun) -> bool:
    """Whether the whole run is Headrace's, and so Headrace's to wait for, to fail and to delete."""
    if _is_from_own_location(run):
        return True
    if not _JOBS.fullmatch(run.job_name):
        return False
    steps = _steps_of(instance, run)
    return bool(steps.own) and not steps.has_others


def is_own_step(instance: DagsterInstance, run: DagsterRun, step_key: str | None) -> bool:
    return is_own(instance, run) or step_key in own_steps(instance, run)


def is_own_event(instance: DagsterInstance, entry: EventLogEntry) -> bool:
    """False for an event with no run."""
    run = instance.get_run_by_id(entry.run_id) if entry.run_id else None
    return run is not None and is_own_step(instance, run, entry.step_key)


def own_instigators(instance: DagsterInstance, runs: Iterable[DagsterRun]) -> list[Any]:
    """The stored states of Headrace's sensors and schedules. `runs` show which locations are all its own."""
    whole = {
        run.remote_job_origin.location_name
        for run in runs
        if run.remote_job_origin and _is_from_own_location(run)
    }
    by_location = defaultdict(list)
    for state in instance.all_instigator_state():
        by_location[state.origin.location_name].append(state)
    own = []
    for location, states in by_location.items():
        if location == _LOCATION or location in whole:
            own += states
        elif {state.name for state in states} >= _ALWAYS_PRESENT_SENSORS:  # It has the component.
            own += [state for state in states if state.name in SENSORS_AND_SCHEDULES]
    return own
