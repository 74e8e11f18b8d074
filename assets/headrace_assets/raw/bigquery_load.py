"""A load into BigQuery: lake files go into work tables, and one transaction moves them into raw."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from headrace_assets.raw import bookkeeping
from headrace_assets.raw.bookkeeping import HeldFile
from headrace_assets.raw.layout import MESSAGE_HASH, in_lake
from headrace_assets.raw.plan import LoadPlan, SourceLoad
from headrace_resources.arrow_types import ARROW_TYPES
from headrace_resources.notices import notify
from headrace_resources.stores import Store
from headrace_resources.warehouse import Warehouse
from headrace_resources.warehouse.bigquery import WORK_SCHEMA, BigQueryWarehouse
from headrace_resources.warehouse.bigquery.sql import (
    PARTITIONS_PER_STATEMENT,
    atomically,
    defining,
    literal,
    quote,
    target_of,
    transactions,
)

# Each country's insert, and that of the rejects, then reads only its own blocks.
WORK_CLUSTERING = ["_reject", "_country"]

_BYTES_PER_UPLOAD = 2**30
_BYTES_PER_ROW_GROUP = 2**26
_FILES_PER_STATEMENT = 500
HASHING = "cast('0x' || left(to_hex(md5(cast(message_id as string))), 15) as int64)"

Item = TypeVar("Item")


def _batches(items: list[Item], size: int) -> list[list[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _from_lake(columns: Iterable[str]) -> str:
    return ", ".join(HASHING if name == MESSAGE_HASH else quote(in_lake(name)) for name in columns)


def work_table(plan: LoadPlan, source: SourceLoad) -> str:
    """New for each load, so that no quota on one table's load jobs is reached and no upload counts twice."""
    return f"load_{source.name}_{plan.token.replace('-', '')}"


def _lake_rows(file: HeldFile, lake: Store, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    with file.local_copy(lake) as path, pq.ParquetFile(path) as parquet:
        for batch in parquet.iter_batches(batch_size=8192, columns=schema.names):
            yield batch.select(schema.names).cast(schema)


def _row_groups(source: SourceLoad, lake: Store) -> Iterator[pa.Table]:
    types = ARROW_TYPES | {"timestamp": pa.timestamp("us", "UTC")}  # With no zone it would be a DATETIME.
    columns = {in_lake(name): kind for name, kind in source.columns.items()} | {"_reject": "text"}
    schema = pa.schema({name: types[kind] for name, kind in columns.items() if name != MESSAGE_HASH})
    held, size = [], 0
    for file in source.added:
        for batch in _lake_rows(file, lake, schema):
            held.append(batch)
            size += batch.nbytes
            if size >= _BYTES_PER_ROW_GROUP:
                yield pa.Table.from_batches(held)
                held, size = [], 0
    yield pa.Table.from_batches(held, schema)


def uploads(source: SourceLoad, lake: Store) -> Iterator[Path]:
    """The added files, joined into few. Each lasts until the next is asked for."""
    groups = _row_groups(source, lake)
    for first in groups:
        with tempfile.TemporaryDirectory(prefix="headrace-") as folder:
            path = Path(folder, "upload.parquet")
            with pq.ParquetWriter(path, first.schema, compression="zstd") as writer:
                writer.write_table(first)
                while path.stat().st_size < _BYTES_PER_UPLOAD and (group := next(groups, None)) is not None:
                    writer.write_table(group)
            yield path


@dataclass(frozen=True)
class LoadSql:
    warehouse: Warehouse
    plan: LoadPlan

    def _raw(self, table: str) -> str:
        return self.warehouse.relation("raw", table)

    def _log(self, source: SourceLoad) -> str:
        return self._raw(f"_changes_raw_{source.name}")

    def _creating(self, source: SourceLoad) -> Iterator[str]:
        yield f"create or replace table {self._log(source)} {defining(source.log_columns)}"
        for country in source.countries:
            yield (
                f"create or replace table {self._raw(f'{source.name}_{country}')} {defining(source.columns)} "
                "partition by _delivered_on cluster by _path"
            )

    def _logging(self, source: SourceLoad, selected: str, rows: str) -> str:
        return f"insert into {self._log(source)} select {selected}, {source.version} from {rows}"

    def _withdrawing(self, source: SourceLoad, keys: list[str]) -> Iterator[str]:
        rejected = (file.path for file in source.withdrawn if file.rejected)
        rejects = self._raw("rejects")
        for paths in bookkeeping.text_lists(self.warehouse, rejected):
            yield f"delete from {rejects} where source = {literal(source.name)} and path in ({paths})"
        for country in source.countries:
            table = self._raw(f"{source.name}_{country}")
            withdrawn = [file for file in source.withdrawn if country in file.countries]
            for files in _batches(withdrawn, _FILES_PER_STATEMENT):
                days = ", ".join(sorted({f"date '{file.day}'" for file in files}))
                paths = ", ".join(literal(file.path) for file in files)
                rows = f"{table} where _delivered_on in ({days}) and _path in ({paths})"
                yield self._logging(source, ", ".join(map(quote, keys)), rows)
                yield f"delete from {rows}"

    def _adding(self, source: SourceLoad, keys: list[str]) -> Iterator[str]:
        work = self.warehouse.relation(WORK_SCHEMA, work_table(self.plan, source))
        columns = _from_lake(source.columns)
        for country in source.countries:
            delivered = sorted({file.day for file in source.added if country in file.countries})
            for days in _batches(delivered, PARTITIONS_PER_STATEMENT):
                yield (
                    f"insert into {self._raw(f'{source.name}_{country}')} select {columns} from {work} "
                    f"where _reject is null and _country = {literal(country)} "
                    f"and _delivered_on between date '{days[0]}' and date '{days[-1]}'"
                )
        if not source.afresh:
            countries = ", ".join(map(literal, source.countries))
            rows = f"{work} where _reject is null and _country in ({countries})"
            yield self._logging(source, _from_lake(keys), rows)
        if any(file.rejected for file in source.added):
            yield (
                f"insert into {self._raw('rejects')} select {literal(source.name)}, _country, _path, _line, "
                f"_reject, _raw from {work} where _reject is not null"
            )

    def _changes(self) -> Iterator[str]:
        cleared = [*self.plan.dropped_sources, *(load.name for load in self.plan.sources if load.afresh)]
        for names in bookkeeping.text_lists(self.warehouse, cleared):
            yield f"delete from {self._raw('rejects')} where source in ({names})"
        for source in self.plan.sources:
            keys = [name for name in source.log_columns if name != "_version"]
            if not source.afresh:
                yield from self._withdrawing(source, keys)
            if source.added:
                yield from self._adding(source, keys)
        yield from sorted(self.plan.records, key=lambda record: target_of(record) == self._raw("_builds"))

    def scripts(self, planned_on: str) -> Iterator[str]:
        """`planned_on` is the `load` mark that the plan was made from.

        Creating tables cannot be in a transaction, and a huge load does not fit in one. Such a source loses
        its row in `_builds` first and gets it back last, so after a crash it is loaded afresh.
        """
        unchanged = (
            f"select if(coalesce(max(value), '') = {literal(planned_on)}, true, "
            f"error('another load has committed meanwhile; run again')) "
            f"from {self._raw('_marks')} where name = 'load'"
        )
        groups = transactions(self._changes())
        unfinished = [source.name for source in self.plan.sources if source.afresh or len(groups) > 1]
        if unfinished:
            yield atomically(
                [unchanged, *bookkeeping.recording_loads(self.warehouse, dict.fromkeys(unfinished))]
            )
        for table in self.plan.dropped_tables:
            yield f"drop table if exists {self._raw(table)}"
        for source in self.plan.sources:
            if source.afresh:
                yield ";\n".join(self._creating(source))
        yield atomically([unchanged, *groups[0]])
        yield from map(atomically, groups[1:])


def apply(warehouse: BigQueryWarehouse, plan: LoadPlan, lake: Store) -> None:
    with warehouse.session(write=True):
        # The session remembers the answer that the plan was made from.
        planned_on = bookkeeping.marks(warehouse).get("load", "")
        for source in plan.sources:
            for file in uploads(source, lake) if source.added else ():
                notify(f"Uploading {source.name} to BigQuery", passing=True)
                warehouse.upload(file, work_table(plan, source), WORK_CLUSTERING)
        for script in LoadSql(warehouse, plan).scripts(planned_on):
            warehouse.write(script, "load")
        warehouse.clear_up()
