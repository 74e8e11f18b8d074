"""The schedules: catch-up, verification of a sample, and clean-up."""

from functools import partial

from dagster import (
    DefaultScheduleStatus,
    Definitions,
    RunRequest,
    ScheduleDefinition,
    ScheduleEvaluationContext,
    SkipReason,
)

from headrace.cleanup import clean_up
from headrace.run_configs import UPDATE_JOB, clean_up_run_config, verify_run_config
from headrace.runs import last_updates, unfinished_updates
from headrace.sensors.current import CurrentProject
from headrace.sensors.updating import held_back, loaded_keys, update_request
from headrace_assets import stages
from headrace_assets.lake.backlog import refresh_backlog
from headrace_assets.lake.leases import claimable
from headrace_resources.project import Project


def build_schedules(project: Project, pipeline: Definitions) -> list[ScheduleDefinition]:
    settings, current = project.config.schedules, CurrentProject(project)
    schedule = partial(
        ScheduleDefinition,
        execution_timezone=settings.time_zone,
        default_status=DefaultScheduleStatus.RUNNING,
    )

    def catch_up(context: ScheduleEvaluationContext) -> RunRequest | SkipReason:
        if unfinished_updates(context.instance):
            return SkipReason("An update is going already.")
        now, pending = current.get(), []
        if reason := held_back(now, next(iter(last_updates(context.instance, 1)), None)):
            return SkipReason(reason)
        if not now.config.workers:  # With workers, a backlog must go through the dispatcher to reach them.
            refresh_backlog(stages.scanner(now))
            pending = claimable(now.ledger)
        return update_request(now, loaded_keys(pipeline), pending) or SkipReason("Every table is up to date.")

    wanted = {
        "catch_up": partial(
            schedule,
            job_name=UPDATE_JOB,
            execution_fn=catch_up,
            description="Does whatever the sensors left undone.",
        ),
        "verify": partial(
            schedule,
            job_name="verify",
            run_config=verify_run_config(settings.verify_days),
            description=f"Checks a sample of {settings.verify_days} days against a fresh computation.",
        ),
        "clean_up": partial(
            schedule,
            job=clean_up,
            run_config=clean_up_run_config(settings.keep_runs_days),
            description=f"Deletes runs older than {settings.keep_runs_days} days, and superseded lake files.",
        ),
    }
    return [
        build(name, cron_schedule=cron) for name, build in wanted.items() if (cron := getattr(settings, name))
    ]
