"""Runs many random histories through `headrace run`, with kills and restores. Exits 1 on a difference.

The tables must equal a reference in plain Python, and readers and exports must have what the tables have.

Keys are scoped by country, so each history is a country with its own seed, and a project holds many. The
seed decides all but how far a run has come when it is killed.
"""

import argparse
import math
import os
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

import duckdb

from headrace_assets import stages
from headrace_assets.exports.records import ExportRecord
from headrace_assets.verification.comparing import verify
from support.backups import LAKE, LEDGER, PUBLISHED, WAREHOUSE, backup
from support.projects import Sandbox
from support.tallies import compare
from support.trials import CHANGES, MODEL_CHANGES, Trial

# Each history has the sources of one family of models.
_CLICKSTREAM = ("events", "transactions")
_FAMILIES = [
    _CLICKSTREAM,
    ("users", "profiles", "wallets", "referrals"),
    _CLICKSTREAM,
    ("payment_events", "listings", "prices"),
]
_EXPORTS = {
    name: {"model": name, "to": {"type": "files", "path": "out"}} for name in ("sessions", "accounts")
}


def _changes(seed, wave):
    """Two projects share all kinds between them. Every other wave has none, since most force a rebuild."""
    half = Random(f"{seed // 2} {wave}").sample(CHANGES, len(CHANGES))[seed % 2 :: 2]
    return [] if wave % 2 else ["add_models"] * (wave == 0) + half


def _restore_and_recover(trial, restore, part, totals):
    """An older lake or ledger must stop the next run."""
    restore(part)
    stopped = trial.sandbox.cli("run", status=1).stderr
    assert "is older than" in stopped, stopped
    trial.sandbox.cli("recover", "--yes")
    totals[f"restores of {part}"] += 1


def _differences_outside(sandbox, totals):
    """Compares what readers and exports have with the warehouse. Returns what is wrong."""
    project, data, wrong = sandbox.project, sandbox.root / "data/dev", []
    for name in _EXPORTS:
        if ExportRecord.of(project.ledger, name).tries:  # A change of settings may remove most rows.
            assert "stopped before deleting" in stages.exporter(project).send(name, dry_run=True).obstacle
            stages.exporter(project).send(name, allow_deletes=True)
    with duckdb.connect() as connection:
        connection.execute(
            f"attach '{data / WAREHOUSE}' (read_only); attach '{data}/serve.duckdb' (read_only)"
        )
        connection.execute("use serve")
        marts = [table for schema, table in sorted(project.warehouse.tables()) if schema == "marts"]
        copies = [(table, f"serve.marts.{table}") for table in marts if table != "events"]  # Unpublished.
        copies += [(name, f"'{sandbox.root}/out/{name}.parquet'") for name in _EXPORTS]
        for table, copy in copies:
            ours, theirs = f"from warehouse.marts.{table}", f"from {copy}"
            [(rows, different)] = connection.sql(
                f"select (select count(*) {ours}), count(*) "
                f"from (({ours} except all {theirs}) union all ({theirs} except all {ours}))"
            ).fetchall()
            totals.update({"rows compared for readers and exports": rows, "rows different": different})
            if different:
                wrong.append(f"{copy}: {different} rows differ from the warehouse")
    return wrong


def _wave(trial, changes, usual_seconds, totals, older_part):
    """Returns how long the work took, which tells the next wave when to kill."""
    random, seconds = trial.random, 0
    trial.change(*changes)
    trial.land()
    restore = backup(trial.sandbox.root, older_part) if older_part else None
    totals["changes of settings and models"] += len(changes)
    for _ in range(random.choice([1, 1, 2])):
        started, share = time.monotonic(), random.uniform(0.1, 0.9)
        is_finished = trial.run_command(kill_after=usual_seconds * share)
        seconds = max(seconds, time.monotonic() - started)
        totals["runs killed"] += not is_finished
    if random.random() < 0.2:
        trial.change(random.choice(MODEL_CHANGES))
        totals["changes of settings and models"] += 1
    started = time.monotonic()
    trial.run_command()
    seconds = max(seconds, time.monotonic() - started)
    if restore:
        _restore_and_recover(trial, restore, older_part, totals)
        trial.run_command()
    return seconds


def _try_project(folder, seed, histories, waves, totals):
    """Returns what is wrong."""
    trial = Trial(Sandbox(folder, exports=_EXPORTS), seed, histories, _FAMILIES)
    random, seconds = trial.random, 8 + histories / 4
    erasing_wave = random.randrange(1, max(2, waves))
    record_parts, restore_later = random.sample([LAKE, LEDGER], 2), None
    for number in range(waves):
        changes = _changes(seed, number)
        # These go back by one wave, so the new wave's changes get version numbers that were used before.
        if restore_later:
            restore_later(part := [WAREHOUSE, WAREHOUSE, PUBLISHED][(seed + number // 2 - 1) % 3])
            totals[f"restores of {part}"] += 1
        restore_later = backup(folder, WAREHOUSE, PUBLISHED) if number % 2 else None
        if number == erasing_wave:
            restore = backup(folder, record_parts[0])
            trial.erase_someone()
            _restore_and_recover(trial, restore, record_parts[0], totals)
            totals["erasures"] += 1
        print(f"Project {seed}, wave {number + 1}: {', '.join(changes) or 'files only'}", flush=True)
        seconds = _wave(trial, changes, seconds, totals, record_parts[number % 2] if number else None)
        found = compare(trial.sandbox.project.warehouse, trial.expected())
        totals.update({"waves": 1, "rows compared with the reference": found.rows})
        totals["rows different"] += found.different
        found.report += _differences_outside(trial.sandbox, totals)
        if found.report:
            break
    steps = [step for history in trial.histories for step in history.steps]
    (folder / "steps.txt").write_text("\n".join(steps))
    differences = verify(trial.sandbox.project)
    totals.update({"histories": histories, "files landed, changed or withdrawn": len(steps)})
    totals["tables different from a rebuild"] += len(differences)
    return [*found.report, *map(str, differences)]


def _project(seed, histories, waves):
    folder, totals = Path(tempfile.mkdtemp(prefix="soak-")), Counter()
    try:
        wrong = _try_project(folder, seed, histories, waves, totals)
    except Exception:
        wrong = [traceback.format_exc()]
    totals["projects that failed"] += bool(wrong)
    if wrong:
        print("\n".join([f"Project {seed} failed, and is kept in {folder}:", *wrong]), flush=True)
    else:
        shutil.rmtree(folder)
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=200)
    parser.add_argument("--per-project", type=int, default=50)
    parser.add_argument("--waves", type=int, default=3)
    parser.add_argument(
        "--seed", type=int, default=0, help="of the first project; the others count on from it"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    given = parser.parse_args()
    projects = range(math.ceil(given.histories / given.per_project))
    sizes = [min(given.per_project, given.histories - number * given.per_project) for number in projects]
    started, totals = time.monotonic(), Counter()
    with ProcessPoolExecutor(given.jobs) as pool:
        seeds = [given.seed + number for number in projects]
        for found in pool.map(_project, seeds, sizes, [given.waves] * len(sizes)):
            totals.update(found)
    for name, total in sorted(totals.items()):
        print(f"{total:>12,} {name}")
    print(f"{time.monotonic() - started:>12,.0f} seconds")
    sys.exit(1 if totals["projects that failed"] else 0)


if __name__ == "__main__":
    main()
