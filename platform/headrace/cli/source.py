"""`headrace source add`."""

from pathlib import Path
from typing import Annotated

import typer

from headrace.cli._common import ProjectOption, say, warn
from headrace_assets.lake.drafting import add_source
from headrace_resources.project import CONFIG_FILE, Project

app = typer.Typer(no_args_is_help=True)


@app.callback()
def source() -> None:
    """Declare your own sources."""


@app.command()
def add(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    sample: Annotated[Path, typer.Argument(metavar="SAMPLE", exists=True, dir_okay=False)],
    project: ProjectOption = None,
) -> None:
    """Draft a source, or a built-in one's preset or mapping, from a sample file into headrace.yaml."""
    found = Project.find(project)
    added = add_source(found.root / CONFIG_FILE, found.environment, name, sample)
    say(
        f"Added to {CONFIG_FILE}; check it:\n\n{added.entry}"
        if added.entry
        else f"{name} needs no settings for it."
    )
    for doubt in added.doubts:
        warn(doubt)
    countries = list(found.config.countries)
    country = countries[0] if len(countries) == 1 else "<country>"
    say(f"Put its files in {found.landing.url}/{name}/{country}/<YYYY-MM-DD>/, then `headrace run`.")
