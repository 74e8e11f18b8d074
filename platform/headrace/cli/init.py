"""`headrace init`."""

from pathlib import Path
from typing import Annotated

import typer

from headrace.cli._common import say
from headrace.scaffold import create_project

app = typer.Typer()


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path()) -> None:
    """Start a project."""
    project = create_project(folder)
    say(f"Made {project.root}. Put files in landing/<source>/<country>/<YYYY-MM-DD>/, then `headrace run`.")
