"""Incidents of a source and country: failed files, bad rows, stale data and unusual days."""

import time
from collections import defaultdict
from typing import Literal

from dagster import DagsterInstance, SensorEvaluationContext

from headrace.alerts.incidents import Alert, Incident, Incidents
from headrace.alerts.listed import by_asset, cause_of, last_check_page, page_of
from headrace.problems import bad_row_problems, file_problem, raw_asset, table_problems
from headrace_assets.lake.backlog import failing_jobs
from headrace_assets.raw.freshness import table_freshness
from headrace_resources.ledger import Job
from headrace_resources.project import Project

# How long an alert waits for the load that turns the asset red, whose run it links to.
_LOAD_WAIT_SECONDS = 300
# A bad file that nobody mends must not hide later ones for good.
_REPEAT_SECONDS = 86400
_REMEMBERED_PATHS = 20
# What stands before the asset in the subject of each kind of alert about a table.
_SUBJECTS: dict[Literal["stale", "volume", "filled"], str] = {
    "stale": "",
    "volume": "volume of ",
    "filled": "columns of ",
}


def _last_load_page(project: Project, instance: DagsterInstance, asset: str) -> str:
    # Files that name no country feed every country's table, so any will do.
    table = "/".join([*asset.split("/"), next(iter(project.config.countries))][:3])
    return last_check_page(instance, table, "files")


def _is_news(jobs: list[Job], known: Incident | None) -> bool:
    now = time.time()
    if known:
        has_grown = len(jobs) > known.failed_files or not {job.path for job in jobs} & set(known.paths)
        return has_grown and now - known.announced_at > _REPEAT_SECONDS
    return any(not job.unloaded or now - job.updated_at > _LOAD_WAIT_SECONDS for job in jobs)


def watch_files(project: Project, context: SensorEvaluationContext, incidents: Incidents) -> None:
    failing = defaultdict(list)
    for job in sorted(failing_jobs(project.ledger), key=lambda job: job.queued_at, reverse=True):
        failing[raw_asset(job.source, job.country)].append(job)
    known = incidents.of("files")
    for asset, jobs in failing.items():
        if _is_news(jobs, known.get(asset)):
            count = [f"{len(jobs):,} files failed."] * (len(jobs) > 1)
            alert = Alert(
                state="Failed",
                subject=asset,
                country=jobs[0].country or "all",
                owner=project.config.owners.raw,
                cause="\n".join(count + [file_problem(job).message for job in jobs[:3]]),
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


def watch_bad_rows(project: Project, context: SensorEvaluationContext, incidents: Incidents) -> None:
    prefix, known = "rows of ", incidents.of("rejects")
    newest_first = reversed(list(bad_row_problems(project.ledger)))
    alerts = [
        Alert(
            state="Failed",
            subject=prefix + asset,
            country=[*asset.split("/"), "all"][2],
            owner=project.config.owners.raw,
            cause=cause_of(problems),
            page=page_of(asset, [problems[0].run_id]),
        )
        for asset, problems in by_asset(newest_first, "rejects").items()
    ]
    incidents.follow(
        "rejects",
        alerts,
        "No file of the last week has many bad rows any more.",
        lambda alert: _last_load_page(project, context.instance, alert.subject.removeprefix(prefix)),
    )
    for alert in alerts:
        if alert.subject in known and _is_further_case(alert.cause.partition("\n")[0], known[alert.subject]):
            incidents.announce("rejects", Incident(alert=alert))


def _how_it_ended(project: Project, kind: str, asset: str) -> str:
    if kind == "stale":
        tables = table_freshness(project.config, project.ledger)
        return next((table.age for table in tables if raw_asset(table.source, table.country) == asset), "")
    return "No day of the last week is unusual any more."


def watch_tables(project: Project, context: SensorEvaluationContext, incidents: Incidents) -> None:
    problems = list(table_problems(project.config, project.ledger))
    configured = {raw_asset(*table) for table in project.config.raw_tables}
    for kind, prefix in _SUBJECTS.items():
        causes = by_asset(problems, kind)
        known = {subject.removeprefix(prefix): found for subject, found in incidents.of(kind).items()}
        for asset, listed in causes.items():
            # The newest unusual day comes first. One more such day is news; a table that grows staler is not.
            if asset not in known or (kind != "stale" and _is_further_case(listed[0].message, known[asset])):
                alert = Alert(
                    state="Stale" if kind == "stale" else "Failed",
                    subject=prefix + asset,
                    country=asset.rpartition("/")[2],
                    owner=project.config.owners.raw,
                    cause=cause_of(listed),
                    page=_last_load_page(project, context.instance, asset),
                )
                incidents.announce(kind, Incident(alert=alert))
        for asset in sorted(known.keys() - causes.keys()):
            if asset in configured:
                page = _last_load_page(project, context.instance, asset)
                incidents.end(kind, prefix + asset, _how_it_ended(project, kind, asset), page)
            else:
                incidents.forget(kind, prefix + asset)


def _is_further_case(message: str, known: Incident) -> bool:
    return message not in known.alert.cause and time.time() - known.announced_at > _REPEAT_SECONDS
