"""Times the other commands and unusual inputs at a size and at ten times that. Prints a Markdown table."""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice, product
from pathlib import Path
from string import ascii_lowercase

from processes import Sample, measure

from headrace.demo.generator import Marketplace
from support.projects import HEADRACE, Sandbox, view

Timed = Iterator[tuple[str, Sample]]
_LAST = datetime(2026, 3, 2)


def _headrace(sandbox: Sandbox, *arguments: str) -> Sample:
    return measure([HEADRACE, *arguments], sandbox.root)


def _views(visitor: str, count: int, **apart: int) -> list[dict[str, str]]:
    return [view(visitor, f"{_LAST - timedelta(**apart) * number:%FT%TZ}") for number in range(count)]


def _first_and_next(sandbox: Sandbox, what: str, events: int, visitor: str) -> Timed:
    """The next run takes in one more event, with which `visitor` logs in."""
    yield f"{what}: first run", _headrace(sandbox, "run")
    sandbox.land(f"events/sg/{_LAST:%F}/next.jsonl", view(visitor, "09:00", userId="known"))
    yield f"{what}: next run", _headrace(sandbox, "run")
    assert sandbox.rows("select sum(event_count) from marts.sessions") == [(events + 1,)]


def commands(sandbox: Sandbox, times: int) -> Timed:
    market = Marketplace(10_000 * times)
    for day in range(10):
        market.deliver(sandbox.root / "landing", day)
    _headrace(sandbox, "run")
    period = ["--from", str(market.date_of(0)), "--to", str(market.date_of(9))]
    [(user,)] = sandbox.rows("select min(user_id) from marts.sessions")
    what = "100,000 events"
    for command, *arguments in [["verify"], ["rebuild"], ["backfill", *period], ["report"]]:
        yield f"{what}: `{command}`", _headrace(sandbox, command, *arguments)
    sandbox.configure(exports={"all": {"model": "sessions", "to": {"type": "files", "path": "out"}}})
    yield f"{what}: first `export` of the sessions to files", _headrace(sandbox, "export")
    yield f"{what}: `erase`", _headrace(sandbox, "erase", "--user", user, "--yes")
    sandbox.land(f"events/nz/{_LAST:%F}/a.jsonl", *_views("new", 100, minutes=5))
    sandbox.configure(countries=sandbox.project.config.countries | {"nz": "Pacific/Auckland"})
    yield f"{what}: `run` with a new country", _headrace(sandbox, "run")


def countries(sandbox: Sandbox, times: int) -> Timed:
    codes = ["sg", *map("".join, islice(product(ascii_lowercase, repeat=2), 5 * times - 1))]
    sandbox.configure(countries=dict.fromkeys(codes, "Asia/Singapore"))
    for code in codes:
        sandbox.land(f"events/{code}/{_LAST:%F}/a.jsonl", *_views("v", 1000, minutes=1))
    yield from _first_and_next(sandbox, "5 countries", 1000 * len(codes), "v")


def days(sandbox: Sandbox, times: int) -> Timed:
    for event in (events := _views("v", 110 * times, days=1)):
        sandbox.land(f"events/sg/{event['timestamp'][:10]}/a.jsonl", event)
    yield from _first_and_next(sandbox, "110 days, with one visitor on each", len(events), "v")


def files(sandbox: Sandbox, times: int) -> Timed:
    for number in range(count := 10_000 * times):
        sandbox.land(f"events/sg/{_LAST:%F}/{number}.jsonl", view(f"v{number}", "08:00"))
    yield from _first_and_next(sandbox, "10,000 files of one event", count, "v0")


def visitor(sandbox: Sandbox, times: int) -> Timed:
    sandbox.land(f"events/sg/{_LAST:%F}/a.jsonl", *_views("v", count := 100_000 * times, seconds=1))
    yield from _first_and_next(sandbox, "A visitor with 100,000 events", count, "v")


def crowds(sandbox: Sandbox, times: int) -> Timed:
    events = _views("kiosk", 10_000 * times, minutes=31)
    events += [view(f"device{number}", "08:00", userId="known") for number in range(100 * times)]
    sandbox.land(f"events/sg/{_LAST:%F}/a.jsonl", *events)
    yield from _first_and_next(sandbox, "10,000 sessions of a visitor, 100 devices", len(events), "kiosk")


if __name__ == "__main__":
    cases = {case.__name__: case for case in (commands, countries, days, files, visitor, crowds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--times", nargs="+", type=int, default=[1, 10])
    options, cells = parser.parse_args(), defaultdict(list)
    for name, times in product(options.cases, options.times):
        with tempfile.TemporaryDirectory() as folder:
            sandbox = Sandbox.with_defaults(Path(folder, "project"))
            for work, sample in cases[name](sandbox, times):
                cells[work].append(f"{sample.seconds:.1f} s, {sample.peak_bytes / 1e6:,.0f} MB")
                print(work, f"(x {times}):", cells[work][-1], file=sys.stderr)
    print("| Work |", " | ".join(f"x {times}" for times in options.times), "|")
    print("|---|" + "--:|" * len(options.times))
    print("\n".join(f"| {work} | {' | '.join(row)} |" for work, row in cells.items()))
