"""`headrace doctor`."""

import typer

from headrace.cli._common import ProjectOption, say
from headrace.doctor import examine
from headrace_resources.project import Project

app = typer.Typer()


@app.command()
def doctor(project: ProjectOption = None) -> None:
    """Check that everything the configuration names is reachable and fits together."""
    healthy = True
    for finding in examine(Project.find(project)):
        for problem in finding.problems:
            say(f"FIX  {finding.part}: {problem}", "red")
            healthy = False
        if not finding.problems:
            say(f"ok   {finding.part}", "green")
    if not healthy:
        raise typer.Exit(1)
