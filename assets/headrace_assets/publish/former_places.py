"""Remembers where marts were published, so that an erasure can name the copies that `serve` has left."""

from collections.abc import Callable
from pathlib import Path

from headrace_assets.publish.publications import SHOWN, folder_beside
from headrace_resources.config import Config
from headrace_resources.ledger import Ledger
from headrace_resources.stored import Note

# As headrace.yaml gave them, so that a copy of a project does not name the original's files.
_SETTINGS = Note("serve_settings", list[str], default=list)


def note_serve_setting(ledger: Ledger, setting: str) -> None:
    if setting not in (known := _SETTINGS.read(ledger)):
        _SETTINGS.write(ledger, [*known, setting])


def former_folders(ledger: Ledger, current: Path | None, locate: Callable[[str], str]) -> list[Path]:
    """The folders that still hold publications, other than that of the `current` file."""
    settings = {*_SETTINGS.read(ledger), Config.model_fields["serve"].default}
    folders = {folder_beside(Path(locate(setting))).resolve() for setting in settings}
    if current:
        folders.discard(folder_beside(current).resolve())
    return sorted(folder for folder in folders if (folder / SHOWN).is_dir())
