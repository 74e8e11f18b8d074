"""`headrace explain`."""

from typing import Annotated, Literal

import typer

from headrace.cli._common import ProjectOption
from headrace.cli._output import print_rows
from headrace_assets import stages
from headrace_assets.models.graph import Graph, Model
from headrace_assets.models.scopes.explaining import how_kept
from headrace_resources.config.base import suggestion
from headrace_resources.errors import UsageError
from headrace_resources.project import Project

app = typer.Typer()


def _named(graph: Graph, name: str) -> Model:
    for model in graph.models.values():
        if name in (model.name, model.label):
            if model.materialized != "exact":
                raise UsageError(f"{name} is materialized as {model.materialized}; make it exact to patch it")
            return model
    raise UsageError(f"there is no model '{name}'; {suggestion(name, sorted(m.name for m in graph.tables))}")


@app.command()
def explain(
    model: Annotated[str | None, typer.Argument(help="One model. All exact models by default.")] = None,
    format: Annotated[Literal["table", "json"], typer.Option()] = "table",
    project: ProjectOption = None,
) -> None:
    """Tell how each exact model is kept up to date, and why."""
    progress = stages.progress(Project.find(project))
    if progress.graph.mistake:
        raise progress.graph.mistake
    exact = [found for found in progress.graph.tables if found.materialized == "exact"]
    rows = []
    # The team's own come last, where a terminal leaves them in view.
    for found in (
        [_named(progress.graph, model)] if model else sorted(exact, key=lambda m: (not m.is_built_in, m.name))
    ):
        plan = how_kept(found, progress)
        rows.append(
            [found.name, plan.mode, plan.scope if format == "json" else ", ".join(plan.scope), plan.reason]
        )
    print_rows(["model", "mode", "scope", "reason"], rows, format)
