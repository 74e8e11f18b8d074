"""Writes the files that dbt reads. An unchanged file is not touched, so dbt need not parse it again."""

from collections.abc import Mapping
from pathlib import Path


def write_if_changed(path: Path, content: bytes) -> bool:
    if path.is_file() and path.read_bytes() == content:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.tmp")
    partial.write_bytes(content)
    partial.replace(path)
    return True


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Leaves exactly these files in the folder, and tells git to ignore them."""
    files = {".gitignore": b"*\n", **files}
    for name, content in files.items():
        write_if_changed(folder / name, content)
    for file in list(folder.rglob("*")):
        if file.is_file() and file.relative_to(folder).as_posix() not in files:
            file.unlink()
