"""`headrace source add`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from headrace.cli._common import ProjectOption, say, warn
from headrace.drafting import add_source
from headrace_resources.errors import UsageError
from headrace_resources.project import CONFIG_FILE, Project

app = typer.Typer(no_args_is_help=True)


@app.callback()
def source() -> None:
    """Declare your own sources."""


@app.command()
def add(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    sample: Annotated[
        str, typer.Argument(metavar="SAMPLE", help="A file, or mongodb://HOST/DATABASE.COLLECTION")
    ],
    project: ProjectOption = None,
) -> None:
    """Draft a source, or a built-in one's preset or mapping, from a sample file into headrace.yaml."""
    found = Project.find(project)
    add_from, variable = partial(add_source, found.root / CONFIG_FILE, found.environment, name), None
    if sample.startswith(("mongodb://", "mongodb+srv://")):
        from headrace_assets.extract.sampling import VARIABLE, sampled

        with sampled(name, sample, found.config) as (file, settings):
            added, variable = add_from(file, settings), VARIABLE
    elif Path(sample).is_file():
        added = add_from(Path(sample))
    else:
        raise UsageError(f"there is no file {sample.rpartition('@')[2] if '://' in sample else sample}")
    say(
        f"Added to {CONFIG_FILE}; check it:\n\n{added.entry}"
        if added.entry
        else f"{name} needs no settings for it."
    )
    for doubt in added.doubts:
        warn(doubt)
    if variable:
        say(f"Export the server's URI, without the collection, as {variable}; then `headrace run`.")
        return
    countries = list(found.config.countries)
    country = countries[0] if len(countries) == 1 else "<country>"
    say(f"Put its files in {found.landing.url}/{name}/{country}/<YYYY-MM-DD>/, then `headrace run`.")
