"""Takes a dbt project and a command, runs dbt in a process of its own, and gives each node's result."""

from dataclasses import dataclass
from pathlib import Path

from headrace_resources.warehouse import LAYERS

# The name of Headrace's dbt package.
PACKAGE = "built_in"


def log_name(layer: str, table: str) -> str:
    """An exact table's name in `raw._builds`, and in the names of its log and index.

    Names that start with `raw_` belong to the loads of sources. The macro `log_name` has the same rule.
    """
    if layer in LAYERS and not table.startswith("raw_"):
        return table
    return f"{'_' if layer.startswith('raw') else ''}{layer}__{table}"


@dataclass(frozen=True)
class DbtProject:
    folder: Path
    # Holds the profile, the parse and the logs for one warehouse.
    cache: Path
    # Changes with any file, and with what all models share: macros, settings, seeds and variables.
    fingerprint: str
    shared_fingerprint: str
    parse_key: str
    is_scratch: bool = False

    @property
    def parse_folder(self) -> Path:
        return self.cache / f"parse-{self.parse_key}"

    @property
    def manifest(self) -> Path:
        return self.parse_folder / "manifest.json"
