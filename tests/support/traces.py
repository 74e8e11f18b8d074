"""Looks for text in files' bytes."""

import subprocess


def files_holding(folder, *patterns):
    """Outside landing. In another process, since closing a file here would drop this one's SQLite locks."""
    command = ["grep", "-rlaE", "--exclude-dir=landing", "|".join(patterns), "."]
    found = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert not found.stderr
    return sorted(found.stdout.splitlines())
