"""Runs dbt in a process of its own."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class DbtProject:
    folder: Path
    # Holds the profile, the parse and the logs for one warehouse.
    cache: Path
    # Changes with any file, and with what all models share: macros, settings, seeds and variables.
    fingerprint: str
    shared_fingerprint: str
    parse_key: str

    @property
    def parse_folder(self) -> Path:
        return self.cache / f"parse-{self.parse_key}"

    @property
    def manifest(self) -> Path:
        return self.parse_folder / "manifest.json"
