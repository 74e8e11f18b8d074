"""`headrace demo`."""

import os
import shlex
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from headrace.cli._common import console, say
from headrace.cli.run import run_project
from headrace.cli.verify import verify_project
from headrace.demo import views
from headrace.demo.folder import prepare
from headrace.demo.generator import SOURCES, Marketplace
from headrace_resources.project import Project

app = typer.Typer()

_DAYS = 21
# These come as one dump, and the others day by day.
_DUMPED = ("users", "profiles", "wallets", "referrals")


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
    first_day, landing = datetime.now(UTC).date() - timedelta(days=_DAYS), folder / "landing"
    market = Marketplace(events_per_day=6000, first_day=first_day, open_days=_DAYS)
    prepare(folder, {market.date_of(day).isoformat() for day in range(_DAYS + 1)})
    project = Project.find(folder)

    _step(1, f"The last {_DAYS} days of a marketplace in {len(project.config.countries)} countries")
    daily = [source for source in SOURCES if source not in _DUMPED]
    rows = sum((market.deliver(landing, day, sources=daily) for day in range(_DAYS)), Counter[str]())
    _say_landed(rows + market.deliver(landing, _DAYS - 1, since=0, sources=_DUMPED))
    run_project(project)

    _step(2, "Conversion by channel, without bots")
    console.print(views.conversion_by_channel(project))

    _step(3, "Today: events from phones that were offline, retries, and sales that closed")
    before = views.sessions_now(project)
    _say_landed(market.deliver(landing, _DAYS))
    run_project(project)
    summary, example = views.changes(before, views.sessions_now(project))
    say(summary)
    console.print(example)

    _step(4, "The same tables, rebuilt from nothing")
    verify_project(project)

    option = f"--project {shlex.quote(str(folder))}"
    say(f'\nNext:\n  headrace query "select * from marts.sessions limit 5" {option}\n  headrace dev {option}')
