"""What a team might use instead: dlt into DuckDB, then one dbt model with a lookback window."""

import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

import duckdb
from datasets import Delivery
from processes import BenchmarkError, Sample, measure

_HERE = Path(__file__).resolve().parent
_VENV = _HERE.parent / ".tools" / "peers"


@cache
def program(name: str) -> Path:
    """From a venv of the peers' own, with the versions of Dagster, dbt and DuckDB that Headrace has."""
    uv = Path(sys.executable).with_name("uv")
    packages = [f"{shared}=={version(shared)}" for shared in ("dagster", "dbt-core", "dbt-duckdb", "duckdb")]
    packages += ["dagster-dbt", "dlt[duckdb,filesystem,parquet,postgres]>=1.31,<2"]
    measure([uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, _VENV], _HERE)
    measure([uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", _VENV, *packages], _HERE)
    return _VENV / "bin" / name


def imports() -> Sample:
    """The least that a run of any Dagster and dbt project does."""
    return measure([program("python"), "-c", "import dagster, dagster_dbt, dbt.cli.main"], _HERE)


class Pipeline:
    def __init__(self, folder: Path) -> None:
        self._folder, self._database = folder, folder / "peer.duckdb"
        folder.mkdir(parents=True)

    def _dbt(self, *arguments: str) -> Sample:
        paths = ["--target-path", self._folder / "target", "--log-path", self._folder / "logs"]
        command = [program("dbt"), "run", *arguments, *paths]
        return measure(command, _HERE / "peer_dbt", PEER_DUCKDB=str(self._database))

    def run(self, deliveries: list[Delivery]) -> Sample:
        """It is told which files are new."""
        folders = [delivery.folder for delivery in deliveries]
        loaded = measure([program("python"), _HERE / "peer_dlt.py", self._folder, *folders], self._folder)
        if int(loaded.output.split()[-1]) != sum(delivery.events for delivery in deliveries):
            raise BenchmarkError(f"dlt did not load every event into {self._database}")
        built = self._dbt()
        return Sample(loaded.seconds + built.seconds, max(loaded.peak_bytes, built.peak_bytes))

    def wrong_sessions(self) -> tuple[int, int]:
        """How many rows of its own full refresh it lacks or has otherwise, and how many that has."""
        with duckdb.connect(self._database) as connection:
            connection.execute("create or replace table kept as from sessions")
        self._dbt("--full-refresh")
        with duckdb.connect(self._database) as connection:
            [(wrong, total)] = connection.sql(
                "select (select count(*) from (from sessions except all from kept)), count(*) from sessions"
            ).fetchall()
        return wrong, total
