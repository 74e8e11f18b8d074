"""`headrace parse`."""

import typer

from headrace.cli._common import ProjectOption, say
from headrace_assets import stages
from headrace_assets.models.graph import read_graph
from headrace_resources.project import Project

app = typer.Typer()


@app.command()
def parse(project: ProjectOption = None) -> None:
    """Check the configuration and the dbt project, and cache the parse. It touches no data."""
    graph = read_graph(stages.dbt_project(Project.find(project)))
    say(f"Parsed {len(graph.models)} models and {len(graph.tests)} tests.")
