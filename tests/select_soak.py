"""Usage: select_soak.py [SELECTS [FIRST_SEED]]. Compares generated exact models with their selects."""

import sys
import tempfile
from collections import Counter

from support.projects import Sandbox
from support.random_selects import Selects, run_trial

BATCH, WAVES = 250, 3


def main(count=2000, first_seed=100):
    differing, builds = 0, Counter()
    for seed, start in enumerate(range(0, count, BATCH), first_seed):
        with tempfile.TemporaryDirectory() as folder:
            wrong, found = run_trial(
                Sandbox(folder), seed, Selects(seed).models(min(BATCH, count - start)), WAVES
            )
        differing, builds = differing + len(wrong), builds + found
        for name, sql in wrong.items():
            print(f"seed {seed}, {name} differs: {sql}")
        print(
            f"{min(start + BATCH, count):,} selects, {differing} differ; builds: {dict(builds)}", flush=True
        )
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
