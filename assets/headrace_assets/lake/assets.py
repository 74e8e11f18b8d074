"""The lake's assets, one for each source. These are what Spot workers materialize."""

import time
from collections.abc import Callable

from dagster import (
    AssetCheckEvaluation,
    AssetCheckSpec,
    AssetExecutionContext,
    AssetKey,
    AssetsDefinition,
    AssetSpec,
    multi_asset,
)
from dagster import Config as RunConfig

from headrace_assets import stages
from headrace_assets.extract.feeds import feeds
from headrace_assets.lake import leases
from headrace_assets.lake.backlog import pending_jobs, refresh_backlog
from headrace_assets.lake.routing import Router
from headrace_assets.lake.unmatched import strays_of, unmatched_files
from headrace_assets.steps import HeadraceResource, Results, Step, evaluation
from headrace_resources.config import Config
from headrace_resources.ledger import Job, Ledger, Status
from headrace_resources.notices import listing, notify

_POLL_SECONDS = 1


class LakeConfig(RunConfig):
    # Landing paths. Left out, all that is pending for the selected sources is taken in.
    paths: list[str] | None = None
    # False for a caller that has only just scanned landing.
    scan: bool = True


def take_in(step: Step, wanted: Callable[[Job], bool]) -> list[Job]:
    """Returns when the wanted jobs that are pending now are done. Heavy ones go to workers."""
    project, ingester, done = step.project, stages.ingester(step.project, step.context.run_id), []
    waiting, workers = [job for job in pending_jobs(project.ledger) if wanted(job)], project.config.workers
    is_heavy = workers is not None and sum(job.size for job in waiting) >= workers.heavy_bytes
    while waiting:
        if not (
            is_heavy
            and all(found.healthy for found in step.context.instance.get_daemon_statuses(["SENSOR"]).values())
        ):
            done += ingester.ingest([job.path for job in waiting if leases.is_claimable(job)])
        paths = {job.path for job in waiting}
        if waiting := [job for job in pending_jobs(project.ledger) if job.path in paths]:
            notify(f"Waiting for other workers to ingest {len(waiting):,} files", passing=True)
            time.sleep(_POLL_SECONDS)
    return done


def file_error(job: Job) -> str:
    return f"{job.path}: {job.error}"


def unmatched_checks(config: Config, ledger: Ledger) -> list[AssetCheckEvaluation]:
    paths, router = unmatched_files(ledger), Router(config)
    return [
        evaluation(AssetKey(["lake", source]), "unmatched", strays_of(source, paths, router), is_error=False)
        for source in config.active_sources
    ]


def _ingest(step: Step, config: LakeConfig) -> Results:
    project, sources = step.project, {key.path[1] for key in step.selected}
    if config.paths is not None:
        jobs = stages.ingester(project, step.context.run_id).ingest(config.paths)
    else:
        if config.scan:
            refresh_backlog(stages.scanner(project))
        jobs = take_in(step, lambda job: job.source in sources)
    if failed := [file_error(job) for job in jobs if job.is_failing]:
        step.context.log.warning(listing("Files that could not be read", failed))
    for source in sorted(sources):
        ours = [job for job in jobs if job.source == source]
        versions = [job.good for job in ours if job.good and job.status is Status.SUCCESS]
        figures = {
            "files_read": len(versions),
            "files_failed": sum(job.is_failing for job in ours),
            "rows_read": sum(sum(version.rows.values()) for version in versions),
        }
        yield from step.materialized(AssetKey(["lake", source]), figures)
    for check in unmatched_checks(project.config, project.ledger):
        if check.asset_key in step.selected:
            yield from step.checked(check)


def build_lake_assets(settings: Config) -> AssetsDefinition:
    specs = [
        AssetSpec(
            ["lake", name],
            description=f"{source.description} Each landing file as typed Parquet.".strip(),
            deps=[AssetKey(feed.key) for feed in feeds(settings) if feed.source == name],
            group_name="lake",
            owners=[settings.owners.raw],
            kinds={"parquet"},
            tags={"source": name},
            skippable=True,
        )
        for name, source in settings.active_sources.items()
    ]
    unmatched = "Warns while landing has files for this source under an unknown country or path."

    @multi_asset(
        specs=specs,
        check_specs=[AssetCheckSpec("unmatched", asset=spec.key, description=unmatched) for spec in specs],
        can_subset=True,
    )
    def lake(context: AssetExecutionContext, config: LakeConfig, headrace: HeadraceResource) -> Results:
        with headrace.step(context.op_execution_context) as step:
            yield from _ingest(step, config)

    return lake
