"""A load into BigQuery: lake files go into work tables, and one transaction moves them into raw."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from headrace_assets.raw import bookkeeping
from headrace_assets.raw.bigquery_upload import PART, upload_all, work_table
from headrace_assets.raw.layout import MESSAGE_HASH, in_lake
from headrace_assets.raw.marks import LOAD_TOKEN
from headrace_assets.raw.plan import LoadPlan, SourceLoad
from headrace_resources.stores import Store
from headrace_resources.warehouse import Warehouse
from headrace_resources.warehouse.bigquery import WORK_SCHEMA, BigQueryWarehouse
from headrace_resources.warehouse.bigquery.sql import (
    PARTITIONS_PER_STATEMENT,
    OnDays,
    atomically,
    defining,
    literal,
    quote,
    target_of,
    transactions,
)

_FILES_PER_STATEMENT = 500
HASHING = "cast('0x' || left(to_hex(md5(cast(message_id as string))), 15) as int64)"

Item = TypeVar("Item")


def _batches(items: list[Item], size: int) -> list[list[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _from_lake(columns: Iterable[str]) -> str:
    return ", ".join(HASHING if name == MESSAGE_HASH else quote(in_lake(name)) for name in columns)


@dataclass(frozen=True)
class LoadSql:
    warehouse: Warehouse
    plan: LoadPlan

    def _raw(self, table: str) -> str:
        return self.warehouse.relation("raw", table)

    def _log(self, source: SourceLoad) -> str:
        return self._raw(f"_changes_raw_{source.name}")

    def _creating(self, source: SourceLoad) -> Iterator[str]:
        if source.afresh:
            yield f"create or replace table {self._log(source)} {defining(source.log_columns)}"
        for country in source.new_countries:
            yield (
                f"create or replace table {self._raw(f'{source.name}_{country}')} {defining(source.columns)} "
                "partition by _delivered_on cluster by _path"
            )

    def _logging(self, source: SourceLoad, selected: str, rows: str) -> str:
        return f"insert into {self._log(source)} select {selected}, {source.version} from {rows}"

    def _withdrawing(self, source: SourceLoad) -> Iterator[str]:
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
                yield self._logging(source, ", ".join([*map(quote, source.logged), "-1"]), rows)
                yield OnDays(f"delete from {rows}", len({file.day for file in files}))

    def _adding(self, source: SourceLoad) -> Iterator[str]:
        work = self.warehouse.relation(WORK_SCHEMA, work_table(self.plan, source))
        columns, rejects = _from_lake(source.columns), len(source.countries)
        for part, country in enumerate(source.countries):
            delivered = sorted({file.day for file in source.added if country in file.countries})
            for days in _batches(delivered, PARTITIONS_PER_STATEMENT):
                yield OnDays(
                    f"insert into {self._raw(f'{source.name}_{country}')} select {columns} from {work} "
                    f"where {PART} = {part} and _delivered_on between date '{days[0]}' and date '{days[-1]}'",
                    len(days),
                )
        if not source.afresh:
            yield self._logging(source, f"{_from_lake(source.logged)}, 1", f"{work} where {PART} < {rejects}")
        if any(file.rejected for file in source.added):
            yield (
                f"insert into {self._raw('rejects')} select {literal(source.name)}, _country, _path, _line, "
                f"_reject, _raw from {work} where {PART} = {rejects}"
            )

    def _changes(self) -> Iterator[str]:
        cleared = [*self.plan.dropped_sources, *(load.name for load in self.plan.sources if load.afresh)]
        for names in bookkeeping.text_lists(self.warehouse, cleared):
            yield f"delete from {self._raw('rejects')} where source in ({names})"
        for source in self.plan.sources:
            if not source.afresh:
                yield from self._withdrawing(source)
            if source.added:
                yield from self._adding(source)
        yield from sorted(self.plan.records, key=lambda record: target_of(record) == self._raw("_builds"))

    def scripts(self, planned_on: str) -> Iterator[str]:
        """The load's scripts. They fail unless the warehouse still has the load token `planned_on`.

        Creating tables cannot be in a transaction, and a huge load does not fit in one. Such a source loses
        its row in `_builds` first and gets it back last, so after a crash it is loaded afresh.
        """
        unchanged = (
            f"select if(coalesce(max(value), '') = {literal(planned_on)}, true, "
            f"error('another load has committed meanwhile; run again')) "
            f"from {self._raw('_marks')} where name = '{LOAD_TOKEN.name}'"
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
            if source.new_countries:
                yield ";\n".join([*([] if unfinished else [unchanged]), *self._creating(source)])
        yield atomically([unchanged, *groups[0]])
        yield from map(atomically, groups[1:])


def apply(warehouse: BigQueryWarehouse, plan: LoadPlan, lake: Store) -> None:
    with warehouse.session(write=True):
        # The session remembers the answer that the plan was made from.
        planned_on = LOAD_TOKEN.read(bookkeeping.marks(warehouse))
        upload_all(warehouse, plan, lake)
        for script in LoadSql(warehouse, plan).scripts(planned_on):
            warehouse.write(script, "load")
        warehouse.clear_up()
