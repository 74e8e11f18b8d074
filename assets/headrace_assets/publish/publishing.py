"""Publishes the marts that have changed and passed their tests.

A warehouse that is restored from a backup uses version numbers again, for other changes. So each publication
leaves its token in the warehouse. If the warehouse lacks the newest one, every mart is written whole.
"""

import re
import shutil
import uuid
from collections.abc import Callable, Collection
from pathlib import Path

from headrace_assets.lake.erased import erased_hashes
from headrace_assets.models.change_logs import ChangeLog, tested_positions
from headrace_assets.models.graph import Graph, Model
from headrace_assets.models.progress import Progress
from headrace_assets.publish.erasing import write_without_erased
from headrace_assets.publish.former_places import note_serve_setting
from headrace_assets.publish.parquet_files import write_changes, write_whole
from headrace_assets.publish.publications import (
    Manifest,
    Publications,
    PublishedTable,
    folder_beside,
    published_name,
    table_folder,
)
from headrace_assets.publish.views import ViewsFile
from headrace_assets.raw import bookkeeping
from headrace_assets.raw.marks import DONE, PUBLICATION_TOKEN
from headrace_resources.duckdb_sql import literal
from headrace_resources.errors import HeadraceError, UsageError
from headrace_resources.ledger import Ledger
from headrace_resources.notices import summarize
from headrace_resources.warehouse.duckdb import DuckDBWarehouse

_UNPUBLISHED_SCHEMAS = ("raw", "staging", "intermediate")


def _marts(graph: Graph) -> dict[str, Model]:
    """By published name."""
    return {
        published_name(model.layer, model.table): model
        for model in graph.tables
        if model.layer not in _UNPUBLISHED_SCHEMAS
        if model.meta.get("publish", True) and "fills_source" not in model.meta
    }


def _fit_marts(progress: Progress, before: Manifest) -> dict[str, PublishedTable]:
    """The marts that may be published as they stand, with only their stamp and position filled in."""
    tested = {model.id: position for model, position in tested_positions(progress)}
    behind, fit = progress.behind(), {}
    for name, model in _marts(progress.graph).items():
        if (model.layer, model.table) not in progress.tables:
            continue
        # The table of a restored warehouse may be older than what readers have, until it has caught up.
        may_be_older = name in before.tables and not before.tables[name].stamp and model.id in behind
        if model.id in tested and not may_be_older:
            position = tested[model.id]
            fit[name] = PublishedTable(layer=model.layer, stamp=str(position), position=position)
        elif model.materialized != "exact" and model.id not in behind:
            fit[name] = PublishedTable(layer=model.layer, stamp=DONE.of(model.id).read(progress.marks))
    return fit


def _changed(fit: dict[str, PublishedTable], before: Manifest) -> set[str]:
    known = {name: table.stamp for name, table in before.tables.items()}
    return {name for name, table in fit.items() if known.get(name) != table.stamp}


def _link(source: str, target: str) -> None:
    Path(target).hardlink_to(source)


def _views_last(tables: dict[str, PublishedTable]) -> dict[str, PublishedTable]:
    """Sorts the tables by name, so that the graph's order cannot change the views file. Views keep theirs."""
    stored = {name: tables[name] for name in sorted(tables) if not tables[name].sql}
    return stored | {name: table for name, table in tables.items() if table.sql}


class Publisher:
    """Callers that write hold the writer lock."""

    def __init__(
        self,
        warehouse: DuckDBWarehouse,
        ledger: Ledger,
        setting: str,
        locate: Callable[[str], str],
        environment: str,
        people_columns: Callable[[Model], Collection[str]],
    ) -> None:
        """`setting` is `serve`. `people_columns` gives the names under which a model may hold an id."""
        self._warehouse, self._ledger, self._setting = warehouse, ledger, setting
        self._environment, self._people_columns = environment, people_columns
        self.path = Path(locate(setting))
        self._publications = Publications(folder_beside(self.path))
        self._views = ViewsFile(self.path, self._publications.folder)
        if self.path.resolve() == warehouse.path.resolve():
            raise UsageError("serve: that is the warehouse's own file; name another")

    def _newest(self, progress: Progress) -> tuple[Path | None, Manifest]:
        """The newest publication. It loses its token, stamps and positions if the warehouse never made it."""
        folder, manifest = self._publications.newest()
        if folder and manifest.environment != self._environment:
            raise UsageError(
                f"{self._publications.folder} belongs to {manifest.environment}; put {{env}} in `serve`"
            )
        if not manifest.token or manifest.token != PUBLICATION_TOKEN.read(progress.marks):
            manifest.token = ""
            manifest.tables = {name: table.without_position() for name, table in manifest.tables.items()}
        return folder, manifest

    def _must_be_replaced(self, folder: Path | None, manifest: Manifest) -> bool:
        return bool(folder) and (not manifest.token or self._publications.is_ahead_of_clock())

    def is_due(self, progress: Progress) -> bool:
        folder, manifest = self._newest(progress)
        return bool(
            _changed(_fit_marts(progress, manifest), manifest)
            or manifest.tables.keys() - _marts(progress.graph).keys()
            or self._must_be_replaced(folder, manifest)
            or (folder and not self._views.is_current(manifest))
        )

    def _as_view(self, model: Model, graph: Graph, published: Collection[str]) -> str | None:
        """The SQL of a view that reads only published marts. It stays a view, so it costs nothing."""
        parents = [graph.models.get(id) for id in model.node["depends_on"].get("nodes", [])]
        if model.materialized != "view" or not all(
            parent and published_name(parent.layer, parent.table) in published for parent in parents
        ):
            return None
        [(sql, database)] = self._warehouse.query(
            "select sql, database_name from duckdb_views() "
            f"where schema_name = {literal(model.layer)} and view_name = {literal(model.table)}"
        ).rows
        schemas = "|".join(re.escape(each.layer) for each in [model, *filter(None, parents)])
        sql = re.sub(rf'(?<![\w."])("?){re.escape(database)}\1\.(?="?({schemas})"?\.)', "", sql)
        return None if re.search(rf'\b({"|".join(_UNPUBLISHED_SCHEMAS)})"?\.', sql) else sql

    def _write(
        self,
        model: Model,
        progress: Progress,
        table: PublishedTable,
        last: PublishedTable | None,
        old: Path | None,
        folder: Path,
    ) -> None:
        """Writes the mart's files, from its last publication in `old` and its log if that will do."""
        warehouse, parts = self._warehouse, None
        folder.mkdir()
        with warehouse.session() as connection:
            is_alike = last and list(last.columns.items()) == list(table.columns.items())
            if old and last and is_alike and table.position and last.position != table.position:
                log = ChangeLog.since(warehouse, model, last.position, progress.builds[model.log_name])
                parts = log and write_changes(connection, log, last, old / folder.name, folder)
            relation = warehouse.relation(model.layer, model.table)
            table.parts = parts or write_whole(connection, relation, table.columns, folder)

    def _keep(
        self, model: Model, last: PublishedTable, old: Path, folder: Path, anew: bool
    ) -> PublishedTable:
        """Carries a mart over as it was last published; for an erasure, less the erased people's rows."""
        if last.sql:
            return last
        if not anew:
            shutil.copytree(old / folder.name, folder, copy_function=_link)
            return last
        folder.mkdir()
        kept, erased = last.without_position(), erased_hashes(self._ledger)
        with self._warehouse.session() as connection:
            kept.parts = write_without_erased(
                connection, model, last, old / folder.name, folder, erased, self._people_columns(model)
            )
        return kept

    def _commit(self, draft: Path, manifest: Manifest) -> None:
        manifest.token = uuid.uuid4().hex
        note_serve_setting(self._ledger, self._setting)
        self._publications.commit(draft, manifest)
        marks = PUBLICATION_TOKEN.set_to(manifest.token)
        self._warehouse.execute(bookkeeping.setting_marks(self._warehouse, marks))

    def publish(
        self, progress: Progress, built: Collection[str] = (), *, anew: bool = False
    ) -> list[HeadraceError]:
        """Returns what failed. A mart that fails, or is not fit, stays as it was last published.

        `built` has the ids of the models just built. `anew` is for an erasure: no file of the past is kept.
        """
        old, before = self._newest(progress)
        marts, fit = _marts(progress.graph), _fit_marts(progress, before)
        if anew:  # A mart that is behind may still hold the person.
            behind = progress.behind()
            due = {name for name in fit if marts[name].id not in behind}
        else:  # Nothing records whether a mart with no log has come out the same.
            rebuilt = {name for name in fit if not fit[name].position and marts[name].id in built}
            due = _changed(fit, before) | rebuilt
        if not (anew or due or self.is_due(progress)):
            return []
        after, problems, written = Manifest(environment=self._environment), [], 0
        with self._warehouse.session(write=True), self._publications.drafting() as draft:
            for name, model in marts.items():
                last, folder = before.tables.get(name), draft / table_folder(name)
                if name in due:
                    try:
                        table = fit[name]
                        table.columns = self._warehouse.columns(model.layer, model.table)
                        table.sql = self._as_view(model, progress.graph, after.tables)
                        if not table.sql:
                            self._write(model, progress, table, None if anew else last, old, folder)
                        after.tables[name], written = table, written + 1
                    except HeadraceError as error:
                        problems.append(_failure(f"{model.label} was not published", error, folder))
                if old and last and name not in after.tables:
                    try:
                        after.tables[name] = self._keep(model, last, old, folder, anew)
                    except HeadraceError as error:
                        problems.append(_failure(f"{model.label} is withdrawn from readers", error, folder))
            after.tables = _views_last(after.tables)
            is_new = written or after.tables != before.tables or (old and anew)
            if is_new or self._must_be_replaced(old, before):
                self._commit(draft, after)
            if self._publications.listed() and not self._views.is_current(after):
                self._views.write(after, draft.with_name("serve.duckdb"))
            if anew:
                self._publications.remove_earlier()
        if written:
            summarize(f"Published {written} marts.")
        return problems

    def wait_until_shown(self) -> None:
        self._publications.wait_until_shown()


def _failure(outcome: str, error: HeadraceError, unfinished: Path) -> HeadraceError:
    shutil.rmtree(unfinished, ignore_errors=True)
    return HeadraceError(f"{outcome}: {error}", values=error.values)
