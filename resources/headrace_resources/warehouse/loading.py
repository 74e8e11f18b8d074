"""The single writer: moves what the ledger has marked from the lake into raw."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from headrace_resources.digests import digest
from headrace_resources.errors import UsageError
from headrace_resources.freshness import note_arrivals
from headrace_resources.intake.ingest import delivery_of
from headrace_resources.ledger import Job, Version
from headrace_resources.notices import notify
from headrace_resources.project import Project
from headrace_resources.routing import UNDATED
from headrace_resources.warehouse import Warehouse, bookkeeping
from headrace_resources.warehouse.layout import FORMAT
from headrace_resources.warehouse.plan import LoadPlan, misshapen_sources, plan_load
from headrace_resources.warehouse.wanted import wanted_versions

# The earliest day that has rows, where the daily partitions start.
FIRST_DAY_NOTE = "first_day"


@dataclass(frozen=True)
class Loaded:
    plan: LoadPlan
    # The jobs that were looked at, failed ones too.
    jobs: list[Job]
    added: list[Version]

    @property
    def summary(self) -> str:
        rows = sum(sum(version.rows.values()) for version in self.added)
        rejected = sum(sum(version.rejected.values()) for version in self.added)
        withdrawn = sum(len(source.withdrawn) for source in self.plan.sources)
        return "".join(
            [
                f"Loaded {len(self.added):,} files with {rows:,} rows",
                f"; {rejected:,} bad rows are in raw.rejects" if rejected else "",
                f"; withdrew the earlier rows of {withdrawn:,} files." if withdrawn else ".",
            ]
        )


def _step_token(project: Project, load_token: str | None) -> str:
    """The ledger's `unloaded` flags only tell the whole story for the same warehouse state and settings."""
    config = project.config
    sources = {
        name: [config.parsing_digest(name), source.shape, source.on_delete, source.complete_when]
        for name, source in config.active_sources.items()
    }
    return digest(load_token, sources, sorted(config.countries))


def _is_in_step(project: Project) -> bool:
    warehouse = project.warehouse
    token = _step_token(project, bookkeeping.marks(warehouse).get("load"))
    return project.ledger.note("warehouse") == token and not misshapen_sources(warehouse, project.config)


def is_load_due(project: Project) -> bool:
    return any(project.ledger.unloaded()) or not _is_in_step(project)


def note_day(project: Project, day: str) -> None:
    if day != UNDATED and day < (project.ledger.note(FIRST_DAY_NOTE) or "9999"):
        project.ledger.set_note(FIRST_DAY_NOTE, day)


def retyped(project: Project, jobs: list[Job]) -> list[Job]:
    """Versions that landing could not renew, because the file is gone or broken, are typed anew here."""
    settings = {name: project.config.parsing_digest(name) for name in project.config.active_sources}

    def is_outdated(job: Job) -> bool:
        good = job.good
        if not good or job.source not in settings:
            return False
        return (good.settings, good.source, good.day) != (settings[job.source], job.source, job.day)

    def renew(job: Job) -> Job | None:
        if not (job.good and is_outdated(job)):
            return None
        notify(f"Typing {job.path} anew", passing=True)
        return replace(job, good=project.lake.retyped(job.good, delivery_of(project, job)), unloaded=True)

    ledger = project.ledger
    return [
        (ledger.update(job.path, renew) or ledger.get(job.path) or job) if is_outdated(job) else job
        for job in jobs
    ]


def _jobs_to_look_at(project: Project, whole: bool) -> list[Job]:
    if whole:
        return list(project.ledger.between())
    jobs = {job.path: job for job in project.ledger.unloaded()}
    for name in {job.source for job in jobs.values()} & project.config.active_sources.keys():
        if project.config.sources[name].shape == "snapshots":
            jobs |= {job.path: job for job in project.ledger.of_source(name)}
    return list(jobs.values())


def claim_warehouse(project: Project, warehouse: Warehouse) -> None:
    """Makes it ready, unless it is another environment's or another project's."""
    ours = {
        "format": str(FORMAT),
        "environment": project.environment,
        "ledger": project.ledger.note("id") or "",
    }
    warehouse.prepare()
    marks = bookkeeping.marks(warehouse)
    if "format" not in marks:
        warehouse.execute(bookkeeping.setting_marks(warehouse, ours))
    elif other := next((name for name in ours if marks[name] != ours[name]), None):
        raise UsageError(
            f"the warehouse {warehouse.url} was built with another {other} ({marks[other]}); point "
            "`warehouse` elsewhere, or delete it to have it filled from this lake"
        )


def _as_loaded(job: Job, added_keys: set[str]) -> Job:
    """The drift check has had its profile, which is most of a job and would slow every later listing."""
    good = replace(job.good, profile={}) if job.good and job.good.key in added_keys else job.good
    return replace(job, good=good, unloaded=False)


def load(
    project: Project,
    reload: Callable[[Job], bool] | None = None,
    report: Callable[[Loaded], None] | None = None,
) -> Loaded:
    """`reload` picks files whose rows go in again even if unchanged.

    `report` is called before the jobs are marked loaded, so a crash cannot lose the record of them.
    """
    ledger, warehouse, lake = project.ledger, project.warehouse, project.lake
    with ledger.writer_lock(notify), warehouse.session(write=True):
        claim_warehouse(project, warehouse)
        whole = bool(reload) or not _is_in_step(project)
        jobs = retyped(project, _jobs_to_look_at(project, whole))
        wanted = wanted_versions(jobs, project.config)
        reloaded = {job.path for job in jobs if reload and reload(job)}
        plan = plan_load(warehouse, project.config, wanted, whole=whole, reloaded=reloaded)
        added = [
            version for source in plan.sources for file in source.added if (version := wanted[file.path])
        ]
        if whole or plan.sources:
            notify(f"Loading {len(added):,} files", passing=True)
            note_day(
                project, min((version.day for version in added if version.day != UNDATED), default=UNDATED)
            )
            warehouse.apply(plan, lake.store)
            ledger.set_note("warehouse", _step_token(project, plan.token))
        note_arrivals(ledger, (job for job in jobs if wanted.get(job.path)))
        loaded = Loaded(plan, jobs, added)
        if report:
            report(loaded)
        keys = {version.key for version in added}
        ledger.put_many(_as_loaded(job, keys) for job in jobs if job.unloaded)
    return loaded
