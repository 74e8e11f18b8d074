"""Makes the demo's project folder, without ever costing a user their own files."""

import shutil
from pathlib import Path

from headrace.scaffold import create_project
from headrace_resources.errors import UsageError
from headrace_resources.project import CONFIG_FILE

# Marks a folder as the demo's, and keeps the configuration as the demo wrote it.
MARKER = ".headrace-demo"
# Lists the days on which it landed files.
_DELIVERIES = ".headrace-demo-days"
_REMADE = ("landing", "data", ".headrace")


def _is_untouched_demo(folder: Path) -> bool:
    deliveries = (folder / _DELIVERIES).read_text().split() if (folder / _DELIVERIES).is_file() else []
    marker, config = folder / MARKER, folder / CONFIG_FILE
    landed = [file for file in (folder / "landing").rglob("*") if file.is_file()]
    return (
        marker.is_file()
        and config.is_file()
        and marker.read_bytes() == config.read_bytes()
        and all(
            file.is_relative_to(folder / "landing" / file.stem) and file.parent.name in deliveries
            for file in landed
        )
    )


def prepare(folder: Path, deliveries: set[str]) -> None:
    """Leaves a project with no data. `deliveries` are the days on which the demo lands files."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        create_project(folder)
        shutil.copyfile(folder / CONFIG_FILE, folder / MARKER)
    elif _is_untouched_demo(folder):
        for name in _REMADE:
            if (folder / name).exists():
                shutil.rmtree(folder / name)
        (folder / "landing").mkdir()
    else:
        raise UsageError(
            f"{folder} holds files or settings that the demo did not make; "
            "name a new folder, as in `headrace demo other-folder`"
        )
    (folder / _DELIVERIES).write_text("\n".join(sorted(deliveries)))
