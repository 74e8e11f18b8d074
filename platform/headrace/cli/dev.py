"""`headrace dev`: the Dagster UI and daemon for one project."""

import fcntl
import json
import os
import signal
import socket
import sys
from pathlib import Path
from typing import Annotated

import typer

from headrace.cli._common import LOOPBACK, ProjectOption, claiming, say, warn
from headrace_assets import stages
from headrace_assets.models.graph import last_good_graph
from headrace_resources.errors import UsageError
from headrace_resources.project import Project

app = typer.Typer()

_WORKSPACE = {
    "load_from": [{"python_module": {"module_name": "headrace.definitions", "location_name": "headrace"}}]
}


def _become_only_daemon(home: Path) -> None:
    """The lock passes through exec, and ends with the process."""
    lock = os.open(home / "dev.lock", os.O_CREAT | os.O_RDWR)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError("`headrace dev` is already running for this project; stop it first") from None
    os.set_inheritable(lock, True)


@app.command()
def dev(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The UI's port.")] = 3000,
    folder: ProjectOption = None,
) -> None:
    """Start the Dagster UI and daemon, with sensors and schedules running."""
    from headrace import standby
    from headrace.instance import instance_home, open_instance
    from headrace.launcher.fitness import require_shared_instance

    project = Project.find(folder)
    if project.config.workers:
        with open_instance(project) as instance:
            require_shared_instance(instance)
    home, url = instance_home(project), f"http://{LOOPBACK}:{port}"
    _become_only_daemon(home)
    with claiming(port):
        socket.create_server((LOOPBACK, port)).close()
    if mistake := last_good_graph(stages.dbt_project(project)).mistake:
        warn(f"Files will load, but no model is built until this is mended: {mistake}")
    workspace = project.work_folder / "workspace.yaml"
    workspace.write_text(json.dumps(_WORKSPACE))
    os.environ.update(DAGSTER_HOME=str(home), HEADRACE_PROJECT=str(project.root), HEADRACE_UI_URL=url)
    # Starting a run imports the definitions, which on a busy machine can outlast Dagster's 60 seconds.
    os.environ.setdefault("DAGSTER_GRPC_TIMEOUT_SECONDS", "300")

    standby.start()

    say(f"Starting the UI at {url} and watching {project.landing.url}. Press Ctrl-C to stop.")
    sys.stdout.flush()
    # A shell's `&` ignores SIGINT, and Dagster would copy that to SIGTERM.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    arguments = [f"--host={LOOPBACK}", f"--port={port}", f"--workspace={workspace}", "--log-level=warning"]
    # The warning sends users to `dg dev`, which is not theirs to choose here.
    python = [sys.executable, "-P", "-W", "ignore:Function `dev_command` is superseded"]
    os.execv(sys.executable, [*python, "-m", "dagster", "dev", *arguments])
