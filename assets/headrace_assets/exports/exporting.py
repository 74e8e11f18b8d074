"""Brings a destination to hold exactly the rows that its export selects."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from headrace_assets.exports.acknowledged import FOLDER
from headrace_assets.exports.after_build import held_logs
from headrace_assets.exports.delivery import Delivery
from headrace_assets.exports.differences import Rows, of_erased_people
from headrace_assets.exports.planning import Plan, workplace
from headrace_assets.exports.records import Record, offered, settings_of
from headrace_assets.exports.selecting import Selection, exported_model
from headrace_assets.lake.erased import erased_count, erased_hashes
from headrace_assets.models.change_logs import tested_positions
from headrace_assets.models.progress import Progress
from headrace_assets.raw import bookkeeping
from headrace_resources.config.exports import DestinationSettings, Export
from headrace_resources.destinations import Destination, EmptiedError
from headrace_resources.destinations.opening import discreetly
from headrace_resources.digests import digest
from headrace_resources.duckdb_sql import quote
from headrace_resources.errors import HeadraceError
from headrace_resources.ledger import Ledger
from headrace_resources.notices import notify
from headrace_resources.stores import Store
from headrace_resources.warehouse import Table, Warehouse

_GUARDED_ROWS, _SAMPLE_ROWS = 100, 5


@dataclass(frozen=True)
class Sent:
    place: str
    upserts: int
    deletes: int
    # Only of a dry run: why a real one would stop, and some rows and keys.
    obstacle: str | None = None
    samples: tuple[Table, Table] | None = None


@dataclass(frozen=True)
class Exporter:
    exports: Mapping[str, Export]
    warehouse: Warehouse
    ledger: Ledger
    lake: Store
    read_progress: Callable[[], Progress]
    open_destination: Callable[[DestinationSettings], Destination]
    # Columns that hold a user's or visitor's id.
    people: frozenset[str]

    def send(
        self, name: str, *, resync: bool = False, allow_deletes: bool = False, dry_run: bool = False
    ) -> Sent:
        with self.ledger.writer_lock(notify), discreetly(self.exports[name].to, f"export {name}: "):
            if not dry_run:
                record = Record.of(self.ledger, name)
                if (wait := record.not_before - time.time()) > 0:
                    raise HeadraceError(
                        f"{record.place} has asked for a pause, of which {wait:,.0f} s are left"
                    )
                record.tries, record.tried_at = record.tries + 1, time.time()
                record.save(self.ledger, name)
            with self._planned(name, resync=resync) as plan:
                if dry_run:
                    return self._shown(plan, self._obstacle(plan, allow_deletes=allow_deletes))
                try:
                    return self._carry_out(plan, allow_deletes=allow_deletes)
                except EmptiedError as error:
                    notify(f"Export {name}: {error}, so all rows are sent.")
                    state = plan.delivery.state
                    state.record.batches, state.record.position = [], None
                    state.save()
            with self._planned(name, resync=resync) as plan:
                return self._carry_out(plan, allow_deletes=allow_deletes)

    @contextmanager
    def _planned(self, name: str, *, resync: bool) -> Iterator[Plan]:
        export, warehouse = self.exports[name], self.warehouse
        destination = self.open_destination(export.to)
        with workplace(name, destination, self.ledger, self.lake) as (work, state, folder):
            with warehouse.session():
                progress = self.read_progress()
                model = exported_model(export, progress.graph)
                if model.table not in progress.builds or (model.layer, model.table) not in progress.tables:
                    raise HeadraceError(f"{model.label} is not built yet; `headrace run` builds it")
                selection = Selection.of(export, model, warehouse, destination.key, self.people)
                delivery = Delivery(name, destination, selection, state, work, folder)
                plan = Plan(delivery, progress, resync=resync)
                plan.read(warehouse)
            plan.compare(is_bigquery=warehouse.kind == "bigquery")
            yield plan

    def _erasures(self, plan: Plan) -> Rows:
        delivery = plan.delivery
        erased = erased_hashes(self.ledger)
        return of_erased_people(delivery.work, plan.deletes, delivery.selection.key, erased, delivery.scratch)

    def _obstacle(self, plan: Plan, *, allow_deletes: bool) -> str | None:
        delivery, record = plan.delivery, plan.delivery.state.record
        command = f"headrace export {delivery.name}"
        if delivery.selection.model.table not in tested_positions(plan.progress):
            return f"{delivery.selection.model.label} has not passed its tests; `headrace run` runs them"
        if plan.has_new_key and not (plan.resync or delivery.destination.rewrites):
            return f"its key has changed; `{command} --resync` deletes what was sent and sends all anew"
        if allow_deletes or plan.deletes.count * 2 <= _GUARDED_ROWS:
            return None
        [(held,)] = delivery.work.sql(f"select count(*) from {delivery.state.rows()}").fetchall()
        if (
            held < _GUARDED_ROWS
            or plan.deletes.count * 2 <= held
            or (plan.deletes.count - self._erasures(plan).count) * 2 <= held
        ):
            return None
        return (
            f"stopped before deleting {plan.deletes.count:,} of the {held:,} rows in {record.place}; "
            f"see `{command} --dry-run`, and if that is right run `{command} --allow-deletes`"
        )

    def _shown(self, plan: Plan, obstacle: str | None) -> Sent:
        def sample(rows: Rows, columns: list[str]) -> Table:
            select = f"select {', '.join(map(quote, columns))} from {rows.sql} limit {_SAMPLE_ROWS}"
            return Table(columns, plan.delivery.work.sql(select).fetchall())

        selection = plan.delivery.selection
        samples = sample(plan.upserts, selection.sent), sample(plan.deletes, selection.key)
        return Sent(
            plan.delivery.destination.place, plan.upserts.count, plan.deletes.count, obstacle, samples
        )

    def _carry_out(self, plan: Plan, *, allow_deletes: bool) -> Sent:
        delivery, state, record = plan.delivery, plan.delivery.state, plan.delivery.state.record
        erased = erased_count(self.ledger)
        try:
            if obstacle := self._obstacle(plan, allow_deletes=allow_deletes):
                if erased != record.erased and (erasures := self._erasures(plan)).count:
                    delivery.send(plan.upserts.none, erasures)
                    state.merge(whole=True)
                    obstacle += f". The {erasures.count:,} rows of erased people were deleted"
                raise HeadraceError(obstacle)
            plan.send()
            state.merge(whole=erased != record.erased or bool(state.row_type))
        finally:
            state.remove_unused_files()
        if delivery.rejected:
            raise HeadraceError(
                "; ".join(f"{n:,} rows were not sent: {why}" for why, n in delivery.rejected.items())
            )
        table = delivery.selection.model.table
        record.settings, record.position = (
            settings_of(self.exports[delivery.name]),
            plan.progress.builds[table].position,
        )
        record.erased, record.offered, record.tries = erased, digest(offered(self.ledger)), 0
        state.save()
        self._release_log(plan.progress, table)
        return Sent(record.place, plan.upserts.count, plan.deletes.count)

    def _release_log(self, progress: Progress, table: str) -> None:
        if progress.builds[table].version:
            held, others = held_logs(progress, self.exports, self.ledger), set(progress.builds) - {table}
            with self.warehouse.session(write=True):
                self.warehouse.execute(
                    bookkeeping.pruning(self.warehouse, progress.builds, set(progress.builds), others, held)
                )


def forget_other_exports(exports: Mapping[str, Export], ledger: Ledger, lake: Store) -> list[str]:
    """For an erasure. Forgets removed exports, and returns the places that none keeps up any more."""
    places = {place for name in exports for place in Record.of(ledger, name).former_places}
    for entry in list(lake.list(FOLDER)):
        name = entry.path.split("/")[1]
        if name not in exports:
            record = Record.of(ledger, name)
            places |= {record.place, *record.former_places} - {""}
            Record().save(ledger, name)
            lake.delete(entry.path)
    return sorted(places)
