"""Publishes the marts that have changed and passed their tests."""

import re
import shutil
from collections.abc import Collection
from pathlib import Path

from headrace_assets.models.change_logs import Log, tested_positions
from headrace_assets.models.graph import Graph, Model
from headrace_assets.models.progress import Progress
from headrace_assets.publish.parquet_files import write_changes, write_whole
from headrace_assets.publish.publications import Manifest, Publications, PublishedTable, table_folder
from headrace_assets.publish.views import ViewsFile
from headrace_assets.raw.marks import DONE
from headrace_resources.duckdb_sql import literal
from headrace_resources.errors import HeadraceError, UsageError, without_values
from headrace_resources.notices import summarize
from headrace_resources.warehouse.duckdb import DuckDBWarehouse


def _marts(graph: Graph) -> dict[str, Model]:
    return {
        model.table: model
        for model in graph.tables
        if model.layer == "marts" and model.node["config"].get("meta", {}).get("publish", True)
    }


def _stamps(progress: Progress) -> dict[str, str]:
    """Of the marts that are fit to publish. Each changes with its table."""
    tested, behind = tested_positions(progress), progress.behind()
    return {
        name: str(tested[name]) if model.materialized == "exact" else DONE.of(model.id).read(progress.marks)
        for name, model in _marts(progress.graph).items()
        if (name in tested if model.materialized == "exact" else model.id not in behind)
        and ("marts", name) in progress.tables
    }


class Publisher:
    """Callers that write hold the writer lock."""

    def __init__(self, warehouse: DuckDBWarehouse, path: Path, environment: str) -> None:
        self._warehouse, self._environment = warehouse, environment
        self._publications = Publications(path.with_name(f"{path.name}.files"))
        self._views = ViewsFile(path, self._publications.folder)
        if path.resolve() == warehouse.path.resolve():
            raise UsageError("serve: that is the warehouse's own file; name another")

    def _newest(self) -> tuple[Path | None, Manifest]:
        folder, manifest = self._publications.newest()
        if folder and manifest.environment != self._environment:
            raise UsageError(
                f"{self._publications.folder} belongs to {manifest.environment}; put {{env}} in `serve`"
            )
        return folder, manifest

    @staticmethod
    def _changed(progress: Progress, manifest: Manifest) -> dict[str, str]:
        known = {name: table.stamp for name, table in manifest.tables.items()}
        return {name: stamp for name, stamp in _stamps(progress).items() if known.get(name) != stamp}

    def is_due(self, progress: Progress) -> bool:
        folder, manifest = self._newest()
        return bool(
            self._changed(progress, manifest)
            or manifest.tables.keys() - _marts(progress.graph).keys()
            or (folder and not self._views.is_current(manifest))
        )

    def _as_view(self, model: Model, graph: Graph, published: Collection[str]) -> str | None:
        """A view that reads only marts stays a view, so it costs nothing."""
        parents = [graph.models.get(id) for id in model.node["depends_on"].get("nodes", [])]
        if model.materialized != "view" or not all(
            parent and parent.layer == "marts" and parent.table in published for parent in parents
        ):
            return None
        [(sql, database)] = self._warehouse.query(
            "select sql, database_name from duckdb_views() "
            f"where schema_name = 'marts' and view_name = {literal(model.table)}"
        ).rows
        sql = re.sub(rf'(?<![\w."])("?){re.escape(database)}\1\.(?="?marts"?\.)', "", sql)
        return None if re.search(r'\b(raw|staging|intermediate)"?\.', sql) else sql

    def _write(
        self, model: Model, table: PublishedTable, last: PublishedTable | None, old: Path | None, folder: Path
    ) -> None:
        warehouse, parts = self._warehouse, None
        folder.mkdir()
        with warehouse.session() as connection:
            is_alike = last and list(last.columns.items()) == list(table.columns.items())
            if old and last and is_alike and table.position and last.position != table.position:
                log = Log.since(warehouse, model, last.position, table.position)
                parts = log and write_changes(connection, log, last, old / folder.name, folder)
            relation = warehouse.relation("marts", model.table)
            table.parts = parts or write_whole(connection, relation, table.columns, folder)

    def publish(self, progress: Progress, built: Collection[str] = (), *, anew: bool = False) -> list[str]:
        """Returns what failed. A mart that fails, or is not fit, stays as it was last published.

        `anew` is for an erasure: every mart is written as it stands, and nothing of the past is kept.
        """
        old, before = self._newest()
        marts, stamps, tested = _marts(progress.graph), _stamps(progress), tested_positions(progress)
        due = self._changed(progress, before)
        # Nothing records whether these come out the same.
        due |= {name: stamps[name] for name in stamps.keys() - tested.keys() if marts[name].id in built}
        if anew:
            due = {name: "" for name in before.tables if ("marts", name) in progress.tables} | stamps
        after, problems, written = Manifest(environment=self._environment), [], 0
        if not (anew or due or self.is_due(progress)):
            return []
        with self._warehouse.session(), self._publications.drafting() as draft:
            for name, model in marts.items():
                last, folder = None if anew else before.tables.get(name), draft / table_folder(name)
                if name in due:
                    try:
                        columns = self._warehouse.columns("marts", name)
                        sql = self._as_view(model, progress.graph, after.tables)
                        table = PublishedTable(
                            stamp=due[name], position=tested.get(name), columns=columns, sql=sql
                        )
                        if not sql:
                            self._write(model, table, last, old, folder)
                        after.tables[name], written = table, written + 1
                        continue
                    except HeadraceError as error:
                        problems.append(f"marts.{name} was not published: {without_values(str(error))}")
                        shutil.rmtree(folder, ignore_errors=True)
                if old and last:
                    after.tables[name] = last
                    if not last.sql:
                        shutil.copytree(old / folder.name, folder, copy_function=_link)
            after.tables = _views_last(after.tables)
            if written or after.tables != before.tables:
                self._publications.commit(draft, after)
            if self._publications.listed() and not self._views.is_current(after):
                self._views.write(after, draft.with_name("serve.duckdb"))
            if anew:
                self._publications.remove_earlier()
        if written:
            summarize(f"Published {written} marts.")
        return problems

    def wait_until_shown(self) -> None:
        self._publications.wait_until_shown()


def _link(source: str, target: str) -> None:
    Path(target).hardlink_to(source)


def _views_last(tables: dict[str, PublishedTable]) -> dict[str, PublishedTable]:
    """Tables by name, so that the graph's order cannot change the views file. Views keep their own."""
    return dict(sorted(tables.items(), key=lambda item: (bool(item[1].sql), "" if item[1].sql else item[0])))
