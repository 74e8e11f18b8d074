"""`serve.duckdb`: a view of each published mart. Readers keep the file open, so its SQL is fixed."""

import glob
import re
from pathlib import Path

import duckdb

from headrace_assets.publish.publications import (
    AGE,
    FAR,
    GONE,
    ROW,
    SHOWN,
    Manifest,
    PublishedTable,
    table_folder,
)
from headrace_resources.digests import digest
from headrace_resources.duckdb_sql import literal, quote
from headrace_resources.notices import notify
from headrace_resources.stores.folder import flush

# A publication that begins this long after a transaction did was made while the clock was ahead, and counts.
_WRONG_CLOCK_MILLISECONDS = 3_600_000


def _view(folder: Path, name: str, table: PublishedTable) -> str:
    relation = f"{quote(table.layer)}.{quote(name.removeprefix(f'{table.layer}.'))}"
    now = f"{FAR} - epoch_ms(now())"
    has_begun = f"age >= {now} or age < {now} - {_WRONG_CLOCK_MILLISECONDS}"
    files = f"{glob.escape(str(folder))}/{SHOWN}/**/{table_folder(name)}"
    rows, gone = literal(f"{files}/rows-*.parquet"), literal(f"{files}/{GONE}")
    # DuckDB makes a column of each folder named like `a=b`.
    ours = [
        ROW,
        AGE,
        *{found for found in re.findall(r"/([^/=]+)=", str(folder)) if found not in table.columns},
    ]
    # A semi join with `chosen` is the form from which DuckDB most often learns to skip the other folders.
    return f"""
        create view {relation} as
        with chosen as (
            select coalesce(min(age) filter (where {has_begun}), min(age)) as age
            from (select regexp_extract(file, '{AGE}=(\\d+)', 1)::bigint as age from glob({gone}))
        )
        select kept.* exclude ({", ".join(map(quote, ours))})
        from (
            select found.* from read_parquet({rows}, hive_partitioning = true) as found
            semi join chosen on found.{AGE} = chosen.age
        ) as kept
        anti join (
            select {ROW} from read_parquet({gone}, hive_partitioning = true) as found
            semi join chosen on found.{AGE} = chosen.age
        ) as gone using ({ROW})
    """


class ViewsFile:
    def __init__(self, path: Path, folder: Path) -> None:
        self._path, self._folder, self._version_file = path, folder, folder / "views.txt"

    def _statements(self, manifest: Manifest) -> dict[str, str]:
        return {
            name: table.sql or _view(self._folder, name, table) for name, table in manifest.tables.items()
        }

    def _version(self, manifest: Manifest) -> str:
        """A digest of what the file holds, which includes each view's columns."""
        return digest(
            self._statements(manifest), [list(table.columns.items()) for table in manifest.tables.values()]
        )

    def is_current(self, manifest: Manifest) -> bool:
        return (
            self._path.exists()
            and self._version_file.exists()
            and self._version_file.read_text() == self._version(manifest)
        )

    def write(self, manifest: Manifest, partial: Path) -> None:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            # The drivers of BI tools lag behind.
            connection.execute(f"attach {literal(str(partial))} as serve (storage_version 'v1.0.0')")
            connection.execute("use serve")
            for layer in {"marts", *(table.layer for table in manifest.tables.values())}:
                connection.execute(f"create schema if not exists {quote(layer)}")
            for name, statement in self._statements(manifest).items():
                try:
                    connection.execute(statement)
                except (duckdb.CatalogException, duckdb.BinderException) as error:
                    cause = str(error).splitlines()[0]
                    notify(f"{self._path.name} lacks the view {name}; make it a table. {cause}")
        flush(partial)
        self._version_file.unlink(missing_ok=True)
        partial.replace(self._path)
        self._version_file.write_text(self._version(manifest))
