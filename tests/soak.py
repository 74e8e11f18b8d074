"""Runs many random histories through `headrace run`, killing it at random instants. Exits 1 on a difference.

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

from headrace_assets.verification.comparing import verify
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


def _changes(seed, wave):
    """Two projects share all kinds between them. Every other wave has none, since most force a rebuild."""
    half = Random(f"{seed // 2} {wave}").sample(CHANGES, len(CHANGES))[seed % 2 :: 2]
    return [] if wave % 2 else ["add_models"] * (wave == 0) + half


def _wave(trial, changes, usual_seconds, totals):
    """Returns how long the work took, which tells the next wave when to kill."""
    random, seconds = trial.random, 0
    trial.change(*changes)
    trial.land()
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
    return max(seconds, time.monotonic() - started)


def _try_project(folder, seed, histories, waves, totals):
    """Returns what is wrong."""
    trial = Trial(Sandbox(folder), seed, histories, _FAMILIES)
    random, seconds = trial.random, 8 + histories / 4
    erasing_wave = random.randrange(1, max(2, waves))
    for number in range(waves):
        changes = _changes(seed, number)
        if number == erasing_wave:
            trial.erase_someone()
            totals["erasures"] += 1
        print(f"Project {seed}, wave {number + 1}: {', '.join(changes) or 'files only'}", flush=True)
        seconds = _wave(trial, changes, seconds, totals)
        found = compare(trial.sandbox.project.warehouse, trial.expected())
        totals.update({"waves": 1, "rows compared with the reference": found.rows})
        totals["rows different"] += found.different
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
