"""Runs a released version's command. Its code comes from git, and runs on today's libraries."""

import os
import subprocess
import sys
from pathlib import Path

FIRST_RELEASE, SECOND_RELEASE = "82768ca", "fb38793"


def released_command(code, sandbox, release=FIRST_RELEASE):
    """Unpacks the release into the folder `code`."""
    archive = subprocess.run(["git", "archive", release], cwd=Path(__file__).parents[2], capture_output=True)
    assert archive.returncode == 0, f"this test needs the git history: {archive.stderr}"
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=code, check=True)
    roots = os.pathsep.join(str(code / root) for root in ("platform", "assets", "resources"))
    start = f"import headrace.cli as cli; assert cli.__file__.startswith({str(code)!r}); cli.main()"

    def released(*arguments, status=0):
        done = subprocess.run(
            [sys.executable, "-c", start, *arguments],
            cwd=sandbox.root,
            env=os.environ | {"PYTHONPATH": roots},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stdout + done.stderr

    return released
