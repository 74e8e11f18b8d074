"""Follows docs/return-on-spend.md."""

import os
import subprocess
from pathlib import Path

from support.documents import code_blocks
from support.projects import HEADRACE

PAGE = "docs/return-on-spend.md"


def test_the_manual_goes_from_three_exports_to_return_on_spend(tmp_path):
    done = subprocess.run(
        ["bash", "-euc", "".join(code_blocks(PAGE, "sh"))],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{Path(HEADRACE).parent}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.endswith(code_blocks(PAGE, "text")[0])
    assert "landing/exchange_rates/<YYYY-MM-DD>/" in done.stdout
