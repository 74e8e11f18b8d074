"""The schedules: catch-up, verification of a sample, and clean-up."""

from functools import partial

from dagster import (
    DefaultScheduleStatus,
    RunRequest,
    ScheduleDefinition,
    ScheduleEvaluationContext,
    SkipReason,
)

from headrace.cleanup import clean_up
from headrace.run_configs import clean_up_run_config, ingest_run_config, verify_run_config
from headrace.runs import UPDATE_JOB, unfinished_updates
from headrace_resources.project import Project


def build_schedules(project: Project) -> list[ScheduleDefinition]:
    settings = project.config.schedules
    schedule = partial(
        ScheduleDefinition,
        execution_timezone=settings.time_zone,
        default_status=DefaultScheduleStatus.RUNNING,
    )

    def catch_up(context: ScheduleEvaluationContext) -> RunRequest | SkipReason:
        if unfinished_updates(context.instance):
            return SkipReason("An update is going already.")
        # With workers, a backlog must go through the dispatcher to reach them.
        return RunRequest(run_config=ingest_run_config([] if project.config.workers else None))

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
            description=f"Deletes runs older than {settings.keep_runs_days} days.",
        ),
    }
    return [
        build(name, cron_schedule=cron) for name, build in wanted.items() if (cron := getattr(settings, name))
    ]
