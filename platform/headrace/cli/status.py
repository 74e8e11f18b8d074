"""`headrace status`."""

import json

import typer

from headrace.cli._common import ProjectOption, say
from headrace.cli._output import ReportFormat, print_rows
from headrace.problems import find_problems, verdict
from headrace_resources.project import Project

app = typer.Typer()


@app.command()
def status(format: ReportFormat = "table", project: ProjectOption = None) -> None:
    """Tell whether every table is up to date, fresh and passing. Exit 1 if not."""
    found = Project.find(project).read_only()
    problems = find_problems(found)
    summary = verdict(found, problems)
    columns = ["kind", "asset", "message"]
    rows = [(problem.kind, problem.asset, problem.message) for problem in problems]
    if format == "json":
        listed = [dict(zip(columns, row, strict=True)) for row in rows]
        print(json.dumps({"summary": summary, "problems": listed}, indent=1))
    else:
        say(summary)
        if problems:
            say()
            print_rows(columns, rows, format)
    raise typer.Exit(1 if problems else 0)
