"""Incidents of a source and country: failed files and stale data."""

import time
from collections import defaultdict

from dagster import AssetCheckKey, AssetKey, DagsterInstance, SensorEvaluationContext

from headrace.alerts.incidents import Alert, Incident, Incidents
from headrace_assets.lake.assets import file_error
from headrace_assets.lake.backlog import failing_jobs
from headrace_assets.raw.freshness import table_freshness
from headrace_resources.ledger import Job
from headrace_resources.project import Project

# How long an alert waits for the load that turns the asset red, whose run it links to.
_LOAD_WAIT_SECONDS = 300
# A bad file that nobody mends must not hide later ones for good.
_REPEAT_SECONDS = 86400
_REMEMBERED_PATHS = 20


def _last_load_page(project: Project, instance: DagsterInstance, asset: str) -> str:
    # Files that name no country feed every country's table, so any will do.
    key = AssetKey([*asset.split("/"), next(iter(project.config.countries))][:3])
    results = instance.event_log_storage.get_asset_check_execution_history(AssetCheckKey(key, "files"), 10)
    # The status sensor restates results, with no run.
    pages = (f"runs/{result.run_id}" for result in results if result.run_id)
    return next(pages, f"assets/{key.to_user_string()}")


def _is_news(jobs: list[Job], known: Incident | None) -> bool:
    now = time.time()
    if known:
        has_grown = len(jobs) > known.failed_files or not {job.path for job in jobs} & set(known.paths)
        return has_grown and now - known.announced_at > _REPEAT_SECONDS
    return any(not job.unloaded or now - job.updated_at > _LOAD_WAIT_SECONDS for job in jobs)


def watch_files(project: Project, context: SensorEvaluationContext, incidents: Incidents) -> None:
    failing = defaultdict(list)
    for job in sorted(failing_jobs(project.ledger), key=lambda job: job.queued_at, reverse=True):
        failing["/".join(filter(None, ["raw", job.source, job.country]))].append(job)
    known = incidents.of("files")
    for asset, jobs in failing.items():
        if _is_news(jobs, known.get(asset)):
            count = [f"{len(jobs):,} files failed."] * (len(jobs) > 1)
            alert = Alert(
                state="Failed",
                subject=asset,
                country=jobs[0].country or "all",
                owner=project.config.owners.raw,
                cause="\n".join(count + [file_error(job) for job in jobs[:3]]),
                page=_last_load_page(project, context.instance, asset),
            )
            paths = [job.path for job in jobs[:_REMEMBERED_PATHS]]
            incidents.announce("files", Incident(alert=alert, failed_files=len(jobs), paths=paths))
    for asset in sorted(known.keys() - failing.keys()):
        # Reading by path also sees a failure that DynamoDB's index does not show yet.
        remembered = filter(None, map(project.ledger.get, known[asset].paths))
        if not any(job.is_pending or job.is_failing or job.unloaded for job in remembered):
            page = _last_load_page(project, context.instance, asset)
            incidents.end("files", asset, "No file is failing any more.", page)


def watch_freshness(project: Project, context: SensorEvaluationContext, incidents: Incidents) -> None:
    known = incidents.of("stale")
    tables = {
        f"raw/{table.source}/{table.country}": table
        for table in table_freshness(project.config, project.ledger)
    }
    for asset, table in tables.items():
        if table.is_stale == (asset in known):
            continue
        age = f"{table.as_text}, {table.hours:,.0f} hours ago."
        page = _last_load_page(project, context.instance, asset)
        if table.is_stale:
            owner = project.config.owners.raw
            alert = Alert(
                state="Stale", subject=asset, country=table.country, owner=owner, cause=age, page=page
            )
            incidents.begin("stale", alert)
        else:
            incidents.end("stale", asset, age, page)
    for asset in known.keys() - tables.keys():  # Its source or country was turned off.
        incidents.forget("stale", asset)
