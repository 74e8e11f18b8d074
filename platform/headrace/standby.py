"""The process beside `headrace dev` that has dbt ready for the next run. It ends when its parent does."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from headrace_assets import stages
from headrace_resources.dbt.process import STANDBY
from headrace_resources.dbt.standby import Standby
from headrace_resources.project import Project


def start() -> None:
    """For this process's descendants, which have its environment."""
    address = str(Path(tempfile.mkdtemp(prefix="headrace-"), "dbt"))
    subprocess.Popen([sys.executable, "-P", "-m", __name__, address, str(os.getpid())])
    os.environ[STANDBY] = address


def _serve(address: Path, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with socket.create_server(str(address), family=socket.AF_UNIX) as listener:
            Standby(lambda: stages.dbt_project(Project.find())).serve(
                listener, lambda: os.getppid() == parent
            )
    finally:
        shutil.rmtree(address.parent, ignore_errors=True)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), int(sys.argv[2]))
