"""Gathers the sections and writes them as one HTML page that needs nothing else."""

from datetime import UTC, datetime, timedelta
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from headrace.instance import open_instance
from headrace.launcher.costs import worker_costs
from headrace.report.charts import figure, written
from headrace.report.history import cost_section, model_builds, runs_section
from headrace.report.intake import intake_section
from headrace.report.panels import Section
from headrace.report.tables import tables_section
from headrace_assets.lake.routing import is_marker
from headrace_resources.notices import notify
from headrace_resources.project import Project


def gather(project: Project, days: int) -> list[Section]:
    since, workers = datetime.now(UTC) - timedelta(days=days), project.config.workers
    notify("Reading Dagster's history", passing=True)
    with open_instance(project) as instance:
        builds = model_builds(instance, since)
        runs = runs_section(instance, since, builds)
        cost = cost_section(worker_costs(instance, workers.prices, since) if workers else [], builds)
    notify("Reading the ledger and the warehouse", passing=True)
    jobs = [job for job in project.ledger.between() if not is_marker(job.path)]
    return [runs, tables_section(project, jobs, days), intake_section(project, jobs, days), cost]


def render(project: Project, sections: list[Section], days: int) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return templates.get_template("page.html").render(
        environment=project.environment,
        now=datetime.now(UTC),
        days=days,
        sections=[section for section in sections if section.panels],
        figure=figure,
        written=written,
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
    )
