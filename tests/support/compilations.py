"""Gives a test's project the compiled templates of an earlier one, to spare its first update that work.

Each is looked up by its whole source, so one that is out of date is only passed over.
"""

import shutil
import tempfile
from functools import cache
from pathlib import Path

from filelock import FileLock

from headrace_assets import stages
from headrace_resources.dbt.shortcuts import Compilations
from support.projects import Sandbox, view

_KEPT = Path(__file__).parents[2] / ".tools" / "compilations"


@cache
def _compiled():
    # The file's name holds the versions of Python and dbt, so an upgrade makes a new one.
    kept = Compilations(_KEPT)._file
    _KEPT.mkdir(parents=True, exist_ok=True)
    with FileLock(_KEPT / "lock"), tempfile.TemporaryDirectory() as folder:
        if not kept.exists():
            first = Sandbox(folder)
            for visitor in ("built", "patched"):
                first.land(f"events/sg/2026-03-02/{visitor}.jsonl", view(visitor, "10:00"))
                first.update()
            made = stages.dbt_project(first.project).parse_folder / kept.name
            shutil.copy(made, _KEPT / "partial").replace(kept)
    return kept


def with_compilations(sandbox):
    (earlier := sandbox.root / ".headrace/dev/dbt/parse-earlier").mkdir(parents=True)
    (earlier / _compiled().name).symlink_to(_compiled())
    return sandbox
