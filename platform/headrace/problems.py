"""The one list of what is wrong with a project's data. `status`, the report and the alerts all read it.

It comes from the ledger and the warehouse's marks, without Dagster, and holds no row's values.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from headrace_assets import results, stages
from headrace_assets.exports.records import ExportRecord, due_exports
from headrace_assets.extract.feeds import AUDIT, HEALTH, feeds
from headrace_assets.lake.backlog import failing_jobs, pending_jobs
from headrace_assets.lake.routing import is_ignored, is_marker, printable
from headrace_assets.lake.unmatched import unmatched_files
from headrace_assets.models.graph import Graph, dagster_name, last_good_graph
from headrace_assets.raw.freshness import table_freshness
from headrace_assets.raw.unusual_days import unusual_days
from headrace_resources.config import Config
from headrace_resources.errors import HeadraceError
from headrace_resources.ledger import Job, Ledger
from headrace_resources.project import Project

ProblemKind = Literal[
    "files",
    "rejects",
    "volume",
    "filled",
    "stale",
    "lag",
    "fit",
    "unmatched",
    "waiting",
    "model",
    "test",
    "warning",
    "behind",
    "update",
    "export",
    "verify",
]
# What each kind is called in a sentence, for one and for several.
_NAMES: dict[ProblemKind, tuple[str, str]] = {
    "files": ("a failed file", "{} failed files"),
    "rejects": ("a file with many bad rows", "{} files with many bad rows"),
    "volume": ("a day with an unusual number of rows", "{} days with an unusual number of rows"),
    "filled": ("a column that has become empty", "{} cases of a column that has become empty"),
    "stale": ("a stale table", "{} stale tables"),
    "lag": ("a live source that is behind", "{} live sources that are behind"),
    "fit": ("records of a live source that do not fit", "records of live sources that do not fit"),
    "unmatched": ("a file that matches no source", "{} files that match no source"),
    "waiting": ("files that are not in the tables yet", "files that are not in the tables yet"),
    "model": ("a model that does not build", "{} models that do not build"),
    "test": ("a failing test", "{} failing tests"),
    "warning": ("a test that warns", "{} tests that warn"),
    "behind": ("tables that are not up to date", "tables that are not up to date"),
    "update": ("a failed update", "a failed update"),
    "export": ("an export that is behind", "{} exports that are behind"),
    "verify": ("a failed verify", "a failed verify"),
}
_NAMED_MODELS = 5


@dataclass(frozen=True)
class Problem:
    kind: ProblemKind
    # An asset's key, such as raw/events/sg, or the start of several keys. It is empty for the whole project.
    asset: str
    message: str


def moment(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"


def raw_asset(source: str, country: str) -> str:
    """A file whose rows name their own countries has none, and feeds each table of its source."""
    return "/".join(filter(None, ["raw", source, country]))


def file_problem(job: Job) -> Problem:
    return Problem("files", raw_asset(job.source, job.country), f"{job.path}: {job.error}")


def table_problems(config: Config, ledger: Ledger) -> Iterator[Problem]:
    """What the passing of time can bring about in raw, with no run."""
    for day in unusual_days(config, ledger):
        yield Problem(day.check, raw_asset(day.source, day.country), day.message)
    for table in table_freshness(config, ledger):
        if table.is_stale:
            yield Problem("stale", raw_asset(table.source, table.country), table.age)


def _intake_problems(config: Config, ledger: Ledger) -> Iterator[Problem]:
    yield from map(file_problem, failing_jobs(ledger))
    for job, why in results.bad_rows(ledger):
        yield Problem("rejects", raw_asset(job.source, job.country), f"{why}. They are in raw.rejects.")
    yield from table_problems(config, ledger)
    for feed in feeds(config):
        health = HEALTH.of(feed.name).read(ledger)
        if cause := health.lateness(feed.settings) or health.error:
            yield Problem("lag", feed.name, cause)
        for cause in AUDIT.of(feed.name).read(ledger).problems:
            yield Problem("fit", feed.name, cause)


def _landing_problems(project: Project) -> Iterator[Problem]:
    ledger = project.ledger
    jobs = [*pending_jobs(ledger), *ledger.unloaded()]
    waiting = {job.path: raw_asset(job.source, job.country) for job in jobs if not job.is_failing}
    unmatched = unmatched_files(ledger)
    # With a queue, notifications keep the ledger current, and listing a bucket would take long.
    if not project.config.queue_url:
        stamps, router = {job.path: job.stamp for job in ledger.between()}, stages.scanner(project).router
        present = {printable(entry.path): entry for entry in project.landing.list()}
        unmatched = [path for path in unmatched if path in present and path in stamps]
        for path, entry in present.items():
            if stamps.get(path) != entry.stamp and not is_ignored(entry.path):
                if routes := router.routes(entry.path):
                    waiting[path] = raw_asset(routes[0].source, routes[0].country)
                else:
                    unmatched.append(path)
    for path in sorted(set(unmatched)):
        advice = "its country is not in `countries`, or its path fits no source's pattern"
        yield Problem("unmatched", "lake", f"{path} is not loaded: {advice}.")
    for asset, count in sorted(
        Counter(asset for path, asset in waiting.items() if not is_marker(path)).items()
    ):
        yield Problem(
            "waiting", asset, f"{count:,} {'file is' if count == 1 else 'files are'} not in the tables yet."
        )


def _failed_checks(ledger: Ledger, graph: Graph, behind: set[str]) -> Iterator[Problem]:
    """A model that has failed is behind until it passes, so any other noted failure is out of date."""
    models = {"/".join(model.key): model for model in graph.tables}
    tests = {dagster_name(test.name) for test in graph.tests.values()}
    for failed in results.FAILED_CHECKS.read(ledger):
        model = models.get(failed.asset)
        if model and not failed.is_error and failed.check in tests:
            yield Problem("warning", failed.asset, failed.message)
        elif model and failed.is_error and model.id in behind:
            yield Problem("model" if failed.check == "builds" else "test", failed.asset, failed.message)


def _model_problems(project: Project) -> Iterator[Problem]:
    graph = last_good_graph(stages.dbt_project(project))
    if graph.mistake:
        yield Problem("model", "/".join(graph.key_of(graph.mistake.file)), str(graph.mistake))
        return
    try:
        with project.warehouse.session(wait=False):
            is_loaded, behind = stages.loader(project).is_in_step(), stages.progress(project).behind()
    except HeadraceError as error:  # A run holds DuckDB's file while it builds.
        yield Problem("behind", "", f"The tables could not be looked at: {error}")
        return
    yield from _failed_checks(project.ledger, graph, behind)
    if not is_loaded:
        yield Problem(
            "behind", "raw", "The sources' settings or the warehouse have changed since the last run."
        )
    if names := [model.label for model in graph.tables if model.id in behind]:
        more = f" and {len(names) - _NAMED_MODELS:,} more" if len(names) > _NAMED_MODELS else ""
        yield Problem("behind", "", f"The next run has to build {', '.join(names[:_NAMED_MODELS])}{more}.")


def _export_problems(project: Project) -> Iterator[Problem]:
    for name in due_exports(project.exports, project.ledger):
        # An export that reads the clock is always due, so only a failure shows that it is behind.
        if ExportRecord.of(project.ledger, name).tries:
            yield Problem(
                "export", f"exports/{name}", "Its last try has not succeeded; `headrace export` shows why."
            )
        elif not project.exports[name].looks_beyond_the_row:
            yield Problem(
                "export", f"exports/{name}", "It has changes to send; `headrace export` sends them."
            )


def find_problems(project: Project) -> list[Problem]:
    """Those that make the tables wrong come first."""
    ledger = project.ledger
    problems = [*_intake_problems(project.config, ledger), *_landing_problems(project)]
    if table_freshness(project.config, ledger) or results.job_result(ledger, "update"):
        problems += _model_problems(project)
        problems += _export_problems(project)
    kinds, update = {problem.kind for problem in problems}, results.job_result(ledger, "update")
    if update and update.error and kinds & {"behind", "waiting"} and not kinds & {"model", "test"}:
        problems.append(Problem("update", "", f"The update at {moment(update.at)} failed: {update.error}"))
    if (verify := results.job_result(ledger, "verify")) and verify.error:
        problems.append(Problem("verify", "", f"verify failed at {moment(verify.at)}. {verify.error}"))
    return sorted(problems, key=lambda problem: list(_NAMES).index(problem.kind))


def verdict(project: Project, problems: list[Problem]) -> str:
    """One sentence for the top of `status` and of the report."""
    if problems:
        counts = Counter(problem.kind for problem in problems)
        named = (_NAMES[kind][count > 1].format(f"{count:,}") for kind, count in counts.items())
        return f"The data needs attention: {', '.join(named)}."
    if not table_freshness(project.config, project.ledger):
        return "No data has been loaded yet."
    verify = results.job_result(project.ledger, "verify")
    verified = f"verify passed at {moment(verify.at)}" if verify else "verify has not run yet"
    return f"Every table is up to date and fresh, and every check passes; {verified}."
