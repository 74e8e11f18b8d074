"""`headrace demo`."""

import os
import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from headrace.cli._common import console, say
from headrace.cli.run import run_project
from headrace.cli.verify import verify_project
from headrace.demo import views
from headrace.demo.folder import prepare
from headrace.demo.generator import LONGEST_DELAY_DAYS, Marketplace
from headrace_resources.project import Project

app = typer.Typer()

_MARKET = Marketplace(events_per_day=30_000, open_days=3)
_LAST_DAY = _MARKET.open_days - 1 + LONGEST_DELAY_DAYS


def _step(number: int, title: str) -> None:
    say(f"\n{number}. {title}", style="bold")


def _say_landed(rows: Counter[str]) -> None:
    say("Landed " + ", ".join(f"{count:,} {source}" for source, count in rows.items() if count) + ".")


@app.command()
def demo(folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path("demo")) -> None:
    """Make a project with generated data, run it, land late data, and show what changed."""
    # These would point the demo at a real landing, queue or Dagster instance.
    for name in ("HEADRACE_LANDING", "HEADRACE_QUEUE_URL", "HEADRACE_ENV", "DAGSTER_HOME"):
        os.environ.pop(name, None)
    days, landing = range(_MARKET.open_days), folder / "landing"
    prepare(folder, {_MARKET.date_of(day).isoformat() for day in [*days, _LAST_DAY]})
    project = Project.find(folder)

    _step(1, f"{len(days)} days of a marketplace in {len(project.config.countries)} countries")
    _say_landed(sum((_MARKET.deliver(landing, day) for day in days), Counter()))
    run_project(project)

    _step(2, "Conversion by channel, without bots")
    console.print(views.conversion_by_channel(project))

    _step(
        3,
        f"{LONGEST_DELAY_DAYS} days on: events from phones that were offline, retries, and sales that closed",
    )
    before = views.sessions_now(project)
    _say_landed(_MARKET.deliver(landing, _LAST_DAY, since=len(days)))
    run_project(project)
    summary, example = views.changes(before, views.sessions_now(project))
    say(summary)
    console.print(example)

    _step(4, "The same tables, rebuilt from nothing")
    verify_project(project)

    option = f"--project {shlex.quote(str(folder))}"
    say(f'\nNext:\n  headrace query "select * from marts.sessions limit 5" {option}\n  headrace dev {option}')
