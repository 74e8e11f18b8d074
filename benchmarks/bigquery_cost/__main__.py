"""Estimates what updates are billed at two billion events, from the statements of real runs on the emulator.

docs/bigquery.md gives the method. It exits 1 if an update costs more than it may.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from history import UPDATES, land_history, land_update, spread_over_delivery_days
from pricing import Sizes, billed

from headrace_resources.config.analytics import Marts
from support import bigquery
from support.bigquery_zetasql import Analyzer
from support.projects import Sandbox, transform

_MOST_JOBS = 60
# The `marts` section, and how many times the limits it may cost.
_SETTINGS = {
    "With the analytics marts off": (dict.fromkeys(Marts.model_fields, False), 1),
    "With every mart on": ({}, 1.5),
}


def captured(folder, marts):
    """For each update: how many events it had, its count of jobs, and its statements."""
    analyzer = Analyzer()
    with bigquery.running(folder) as emulator:
        sandbox = Sandbox.with_defaults(folder / "project", warehouse=bigquery.settings(), marts=marts)
        land_history(sandbox)
        with emulator.recording() as jobs:
            sandbox.load()
            spread_over_delivery_days(sandbox.project)
            transform(sandbox.project).require_success()
        analyzer.analyze(jobs)
        for number, update in enumerate(UPDATES):
            events = land_update(sandbox, update, number)
            with emulator.recording() as jobs:
                said = sandbox.cli("run").stdout
            assert " 0 of them from nothing" in said, said
            yield events, len(jobs), analyzer.analyze(jobs)


def report(sizes, runs, allowance):
    """Prints the table, and returns whether every update is within its limits."""
    costs = []
    for update, (events, _, statements) in zip(UPDATES, runs, strict=True):
        costs.append(cost := Counter())
        for statement in statements:
            step = statement.labels.get("node_id", "load and bookkeeping").removeprefix("model_built_in_")
            cost[step] += sum(billed(statement, sizes, update.events / events).values()) / 1e9

    def row(name, figures, form=",.1f"):
        print(f"| {name} | " + " | ".join(format(figure, form) for figure in figures) + " |")

    stored = sum(sum(columns.values()) for columns in sizes.stored.values())
    print(f"{stored / 1e9:,.0f} GB are stored.\n")
    row("GB billed", [update.name for update in UPDATES], "")
    print("|---|--:|--:|")
    for step, _ in sum(costs, Counter()).most_common():
        row(step, [cost[step] for cost in costs])
    row("**Total**", [cost.total() for cost in costs])
    row("At most", [allowance * update.most_gb for update in UPDATES], ".0f")
    row(f"Jobs, of at most {allowance * _MOST_JOBS:.0f}", [jobs for _, jobs, _ in runs], "d")
    row("Statements in them", [len(statements) for *_, statements in runs], "d")
    shares = [cost.total() / update.most_gb for cost, update in zip(costs, UPDATES, strict=True)]
    return max(shares + [jobs / _MOST_JOBS for _, jobs, _ in runs]) <= allowance


if __name__ == "__main__":
    passed = []
    for setting, (marts, allowance) in _SETTINGS.items():
        print(f"\n## {setting}\n")
        with tempfile.TemporaryDirectory() as name:
            sizes = Sizes(Path(name, "sizes"), marts)
            passed.append(report(sizes, list(captured(Path(name), marts)), allowance))
    sys.exit(0 if all(passed) else 1)
