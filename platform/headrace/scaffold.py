"""Writes a new project."""

from importlib.resources import files
from pathlib import Path

from headrace_assets import stages
from headrace_resources.errors import UsageError
from headrace_resources.project import CONFIG_FILE, Project

_IGNORED = """\
landing/
data/
.headrace/
report.html
__pycache__/
dbt/dbt_packages/
dbt/target/
dbt/logs/
"""


def create_project(folder: Path) -> Project:
    if (folder / CONFIG_FILE).exists():
        raise UsageError(f"{folder / CONFIG_FILE} exists already; give another folder")
    for name in ("landing", "dbt/models/staging", "dbt/models/intermediate", "dbt/models/marts", "defs"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    with (folder / ".gitignore").open("a") as ignored:
        ignored.write("\n" * bool(ignored.tell()) + _IGNORED)
    (folder / CONFIG_FILE).write_bytes((files("headrace_resources.config") / "starter.yaml").read_bytes())
    if not (workflow := folder / ".github/workflows/headrace.yml").exists():
        workflow.parent.mkdir(parents=True, exist_ok=True)
        workflow.write_bytes((files("headrace") / "workflow.yml").read_bytes())
    project = Project.find(folder)
    stages.dbt_project(project)
    return project
