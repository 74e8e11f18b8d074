"""Makes `ingest` runs in any state without executing them."""

from dagster import DagsterEvent, DagsterRunStatus, RunsFilter

from headrace.launcher import tags
from headrace.run_configs import INGEST_JOB
from support.own_runs import own_run


def add_run(instance, paths, run_tags=(), **fields):
    fields = {"job_name": INGEST_JOB, "status": DagsterRunStatus.STARTING} | fields
    config = {"ops": {"lake": {"config": {"paths": list(paths)}}}}
    return instance.add_run(own_run(run_config=config, tags=tags.UNSETTLED | dict(run_tags), **fields))


def report(instance, run, event):
    """`event` is such as PIPELINE_START."""
    instance.report_dagster_event(DagsterEvent(event, run.job_name), run.run_id)


def reread(instance, run):
    return instance.get_runs(RunsFilter(run_ids=[run.run_id]))[0]
