"""The Dagster instance that the command line, the UI and the daemon share."""

import hashlib
import os
import shutil
from pathlib import Path

from dagster import DagsterInstance
from filelock import FileLock

from headrace_resources.project import Project

_SETTINGS = Path(__file__).with_name("dagster.yaml")
# What earlier releases wrote. A copy that nobody has edited is renewed.
_EARLIER_SETTINGS = {
    "22f055e7155b2402a3287fed93f39054e645357f3c398816e0681e99d7bbc192",
    "a3404c9849ac2b68e33d8a5e0e24e03e02e32ab50e98dacc0912c9cd5c082a00",
}


def instance_home(project: Project) -> Path:
    """DAGSTER_HOME if that is set. Otherwise the project's own folder, whose settings the user may edit."""
    if home := os.environ.get("DAGSTER_HOME"):
        return Path(home)
    folder = project.work_folder / "dagster"
    if not folder.exists():
        _create(folder)
    settings = folder / "dagster.yaml"
    if hashlib.sha256(settings.read_bytes()).hexdigest() in _EARLIER_SETTINGS:
        shutil.copyfile(_SETTINGS, folder / f"dagster.{os.getpid()}.new").replace(settings)
    return folder


def _create(folder: Path) -> None:
    """Builds the instance aside, because Dagster cannot open databases whose creation was cut short."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".new")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            shutil.copyfile(_SETTINGS, partial / "dagster.yaml")
            with DagsterInstance.from_config(str(partial)):
                pass
            partial.rename(folder)


def open_instance(project: Project) -> DagsterInstance:
    return DagsterInstance.from_config(str(instance_home(project)))
