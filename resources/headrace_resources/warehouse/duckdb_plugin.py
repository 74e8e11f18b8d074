"""A dbt-duckdb plugin, named in the profile, that makes dbt open the file as Headrace does."""

from pathlib import Path
from typing import Any

from dbt.adapters.duckdb.plugins import BasePlugin
from duckdb import DuckDBPyConnection

from headrace_resources.warehouse.duckdb_file import switch_to


class Plugin(BasePlugin):
    def initialize(self, plugin_config: dict[str, Any]) -> None:
        self._path, self._wait_seconds = Path(plugin_config["path"]), plugin_config["wait_seconds"]

    def configure_connection(self, conn: DuckDBPyConnection) -> None:
        switch_to(conn, self._path, self._wait_seconds)
