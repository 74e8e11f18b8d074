"""The Dagster jobs that the command line, sensors and schedules all run.

They are made of ops, not assets, because which assets and days a run touches is only known once it has
loaded. They record what they did as events of the assets.
"""

from datetime import date
from typing import Any

from dagster import (
    Config,
    In,
    JobDefinition,
    Nothing,
    OpExecutionContext,
    graph,
    in_process_executor,
    mem_io_manager,
    multiprocess_executor,
    op,
)

from headrace_assets.models import build_models, record_models
from headrace_assets.raw import load_raw, reload_raw
from headrace_assets.recording import Recorder
from headrace_assets.resources import ProjectResource
from headrace_assets.selection import resolve
from headrace_assets.taking_in import take_in
from headrace_resources import verification
from headrace_resources.dbt.assembly import assemble
from headrace_resources.dbt.process import dbt_process
from headrace_resources.dbt.transform import read_graph
from headrace_resources.errors import HeadraceError
from headrace_resources.intake.backlog import ingest_with_progress, refresh_backlog
from headrace_resources.notices import notify
from headrace_resources.project import Project

_AFTER = {"after": In(Nothing)}


class IngestConfig(Config):
    # Landing paths. Left out, landing is scanned and all that is pending is taken in.
    paths: list[str] | None = None
    # For a caller that has only just scanned.
    scan: bool = True


class BackfillConfig(Config):
    first_day: str
    last_day: str
    select: str = "*"


class VerifyConfig(Config):
    # 0 rebuilds and compares everything.
    sample_days: int = 0


@op(description="Landing files to Parquet in the lake. A bad file fails its own job, not this step.")
def ingest_files(context: OpExecutionContext, config: IngestConfig, project: ProjectResource) -> None:
    with project.opened(context) as opened:
        if config.paths is None:
            if config.scan:
                refresh_backlog(opened)
            take_in(context, opened, lambda job: True)
        else:
            ingest_with_progress(opened, config.paths, context.run_id)


@op(ins=_AFTER, description="The lake into the raw tables and their change logs.")
def load(context: OpExecutionContext, project: ProjectResource) -> str:
    with project.opened(context) as opened:
        return load_raw(opened, Recorder(context)).summary


@op(ins=_AFTER, description="One dbt invocation, for the models that are behind.")
def transform(context: OpExecutionContext, project: ProjectResource) -> str:
    with project.opened(context) as opened:
        return build_models(opened, Recorder(context)).require_success().summary


@op
def recompute(context: OpExecutionContext, config: BackfillConfig, project: ProjectResource) -> str:
    days = date.fromisoformat(config.first_day), date.fromisoformat(config.last_day)
    recorder = Recorder(context)
    with project.opened(context) as opened, dbt_process(assemble(opened)):
        tables, models = resolve(config.select, opened.config, read_graph(opened))
        loaded = reload_raw(context, opened, recorder, tables, days) if tables else load_raw(opened, recorder)
        return f"{loaded.summary}\n{build_models(opened, recorder, models, days).require_success().summary}"


@op
def compare(context: OpExecutionContext, config: VerifyConfig, project: ProjectResource) -> None:
    with project.opened(context) as opened, opened.ledger.writer_lock(notify):
        if config.sample_days:
            load_raw(opened, Recorder(context))
            build_models(opened, Recorder(context)).require_success()
            differences = verification.verify_sample(opened, config.sample_days)
        else:
            differences = verification.verify(opened)
        if differences:
            advice = "`headrace run` takes in what is pending, and `headrace rebuild` repairs all else."
            raise HeadraceError("\n".join([*map(str, differences), advice]))


@op
def rebuild_aside(context: OpExecutionContext, project: ProjectResource) -> str:
    with project.opened(context) as opened:
        outcome = verification.rebuild(opened)
        record_models(opened, Recorder(context), outcome)
        return outcome.summary


@graph(description="Takes in all that is new or changed, and brings every table up to date.")
def update() -> None:
    transform(load(ingest_files()))


@graph(description="Landing files to Parquet in the lake. It never opens the warehouse.")
def ingest() -> None:
    ingest_files()


@graph(description="Recomputes a range of days whole.")
def backfill() -> None:
    recompute()


@graph(description="Compares the warehouse with a rebuild from the lake, or checks a sample of days.")
def verify() -> None:
    compare()


@graph(description="Builds everything aside from the lake, tests it, and swaps it in.")
def rebuild() -> None:
    transform(load(rebuild_aside()))


def build_job(project: Project, name: str) -> JobDefinition:
    resources: dict[str, Any] = {"project": ProjectResource.of(project)}
    if name == "ingest":
        # In its own process, a step that is stopped inside DuckDB ends as an interruption, not a failure.
        return ingest.to_job(resource_defs=resources, executor_def=multiprocess_executor)
    steps = {"update": update, "backfill": backfill, "verify": verify, "rebuild": rebuild}[name]
    return steps.to_job(
        resource_defs=resources | {"io_manager": mem_io_manager}, executor_def=in_process_executor
    )


def build_jobs(project: Project) -> list[JobDefinition]:
    return [build_job(project, name) for name in ("update", "ingest", "backfill", "verify", "rebuild")]
