"""Brings a destination to hold exactly the rows that its export selects.

An export holds the writer lock only while it reads the warehouse, and a lock of its own until it is done. It
never waits for the writer lock while it holds its own, so no two runs can wait for each other.
"""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import NoReturn

import duckdb

from headrace_assets.exports.after_build import held_logs
from headrace_assets.exports.differences import PLACE, NumberedRows
from headrace_assets.exports.erased_rows import is_theirs, may_be_theirs
from headrace_assets.exports.offers import current_lineage, is_warehouse_replaced, offered
from headrace_assets.exports.planning import ExportPlan, SavedSelection, save_selection
from headrace_assets.exports.records import ExportRecord, settings_of
from headrace_assets.exports.selecting import Selection, exported_model
from headrace_assets.exports.sending import Sender
from headrace_assets.exports.sent_keys import HASH, PEOPLE, SentKeys
from headrace_assets.lake.erased import erased_hashes
from headrace_assets.models.change_logs import tested_positions
from headrace_assets.models.graph import Model
from headrace_assets.models.progress import Progress
from headrace_assets.raw import bookkeeping
from headrace_resources.config.exports import DestinationSettings, Export
from headrace_resources.destinations import Destination, EmptiedError, RetryLaterError
from headrace_resources.destinations.opening import discreetly, require_own_destination
from headrace_resources.digests import digest
from headrace_resources.duckdb_sql import quote
from headrace_resources.errors import HeadraceError
from headrace_resources.ledger import Ledger
from headrace_resources.notices import notify
from headrace_resources.stores import Store
from headrace_resources.stores.scratch import scratch_file
from headrace_resources.warehouse import Table, Warehouse

_GUARDED_ROWS, _SAMPLE_ROWS = 100, 5
# For the DuckDB in which rows are compared. Work past the limit spills to disk.
_WORK = {"memory_limit": "400MB", "threads": "2", "autoinstall_known_extensions": "false"}


@dataclass(frozen=True)
class ExportResult:
    place: str
    upserts: int
    deletes: int
    # Only of a dry run: why a real one would stop, and some rows and keys.
    obstacle: str | None = None
    samples: tuple[Table, Table] | None = None


@dataclass(frozen=True)
class _Options:
    resync: bool
    allow_deletes: bool
    dry_run: bool


class _BusyError(Exception):
    """Another process has the lock."""


def _give_up(*_: str) -> NoReturn:
    raise _BusyError


def _erased_deletes(plan: ExportPlan, erased: frozenset[str]) -> str:
    """SQL for those of the plan's deletions that an erasure explains."""
    condition = may_be_theirs(erased, plan.saved.selection.key)
    return f"select * exclude ({PLACE}) from {plan.deletes.sql} where {condition}"


def _count_erased_deletes(plan: ExportPlan, erased: frozenset[str]) -> int:
    if not (erased and plan.deletes.count):
        return 0
    return int(plan.sender.work.sql(_erased_deletes(plan, erased)).count("*").fetchall()[0][0])


def _obstacle(plan: ExportPlan, erased: frozenset[str], *, allow_deletes: bool) -> str | None:
    """Why the plan must not be sent, if it must not."""
    sender, record, saved = plan.sender, plan.sender.sent.record, plan.saved
    command, model = f"headrace export {sender.name}", saved.selection.model
    if model.id not in {tested.id for tested, _ in tested_positions(saved.progress)}:
        return f"{model.label} has not passed its tests; `headrace run` runs them"
    if record.batches and record.lineage != saved.lineage and model.id in saved.progress.behind():
        return f"{model.label} may be older than what was sent; `headrace run` brings it up to date"
    if plan.has_new_key and not (plan.resync or sender.destination.rewrites):
        return f"its key has changed; `{command} --resync` deletes what was sent and sends all anew"
    if allow_deletes or plan.deletes.count * 2 <= _GUARDED_ROWS:
        return None
    [(held,)] = sender.work.sql(f"select count(*) from {sender.sent.rows()}").fetchall()
    if held < _GUARDED_ROWS or (plan.deletes.count - _count_erased_deletes(plan, erased)) * 2 <= held:
        return None
    return (
        f"stopped before deleting {plan.deletes.count:,} of the {held:,} rows in {record.place}; "
        f"see `{command} --dry-run`, and if that is right run `{command} --allow-deletes`"
    )


def _dry_run_result(plan: ExportPlan, obstacle: str | None) -> ExportResult:
    def sample(rows: NumberedRows, columns: list[str]) -> Table:
        select = f"select {', '.join(map(quote, columns))} from {rows.sql} limit {_SAMPLE_ROWS}"
        return Table(columns, plan.sender.work.sql(select).fetchall())

    selection, place = plan.saved.selection, plan.sender.destination.place
    samples = sample(plan.upserts, selection.sent), sample(plan.deletes, selection.key)
    return ExportResult(place, plan.upserts.count, plan.deletes.count, obstacle, samples)


def _delete_erased(sender: Sender, plan: ExportPlan | None, erased: frozenset[str]) -> int:
    """Deletes erased people's rows for an export that cannot be sent. Returns how many."""
    sent = sender.sent
    if not sent.record.batches:
        return 0
    key = ", ".join(map(quote, sent.record.key))
    select = f"select {key}, {HASH}, {PEOPLE} from {sent.rows()} where {is_theirs(erased)}"
    if plan and plan.deletes.count:
        select = f"select distinct on ({key}) * from (({select}) union all ({_erased_deletes(plan, erased)}))"
    theirs = NumberedRows.saved(sender.work, select, sender.scratch / "erased")
    if theirs.count:
        sent.record.position = None  # The log does not tell of these deletions.
        sender.delete(theirs)
    sent.merge(whole=True)
    return theirs.count


@dataclass(frozen=True)
class Exporter:
    exports: Mapping[str, Export]
    warehouse: Warehouse
    ledger: Ledger
    lake: Store
    read_progress: Callable[[], Progress]
    open_destination: Callable[[DestinationSettings], Destination]
    # Gives the names under which a model may hold a user's or visitor's id.
    people_columns: Callable[[Model], Collection[str]]

    def send(
        self, name: str, *, resync: bool = False, allow_deletes: bool = False, dry_run: bool = False
    ) -> ExportResult:
        options = _Options(resync, allow_deletes, dry_run)
        with discreetly(self.exports[name].to, f"export {name}: "):
            try:
                return self._attempt(name, options)
            except EmptiedError as error:
                notify(f"Export {name}: {error}, so all rows are sent.")
            return self._attempt(name, options)

    @contextmanager
    def _locked(self, name: str) -> Iterator[Callable[[], None]]:
        """Holds the export's lock and the writer lock. Gives a function that frees the writer lock."""
        lock = f"export-{name}"
        with ExitStack() as own, ExitStack() as writer:
            while True:
                writer.enter_context(self.ledger.writer_lock(notify))
                with suppress(_BusyError):
                    own.enter_context(self.ledger.lock(lock, _give_up))
                    break
                writer.close()
                with self.ledger.lock(lock, lambda: notify(f"Waiting for another sending of {name}.")):
                    pass
            yield writer.close

    def _count_try(self, name: str) -> None:
        record = ExportRecord.of(self.ledger, name)
        if pause := record.pause_seconds:
            raise HeadraceError(f"{record.place} has asked for a pause, of which {pause:,.0f} s are left")
        record.tries, record.tried_at, record.not_before = record.tries + 1, time.time(), 0
        record.save(self.ledger, name)

    @contextmanager
    def _sender(self, name: str, *, dry_run: bool) -> Iterator[Sender]:
        if not dry_run:
            self._count_try(name)
        destination = self.open_destination(self.exports[name].to)
        with ExitStack() as stack:
            folder = stack.enter_context(scratch_file("export"))
            folder.mkdir()
            work = stack.enter_context(
                duckdb.connect(config={**_WORK, "temp_directory": str(folder / "spill")})
            )
            work.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
            sent = SentKeys(name, destination, self.ledger, self.lake, work, stack)
            if not dry_run:
                stack.callback(sent.remove_unused_files)
            yield Sender(name, self.exports[name], destination, sent, work, folder)

    def _attempt(self, name: str, options: _Options) -> ExportResult:
        with self._locked(name) as free_writer_lock, self._sender(name, dry_run=options.dry_run) as sender:
            erased, plan = erased_hashes(self.ledger), None
            offer = digest(offered(self.ledger))
            try:
                saved = self._read(sender, resync=options.resync)
                free_writer_lock()
                plan = ExportPlan(sender, saved, resync=options.resync)
                obstacle = _obstacle(plan, erased, allow_deletes=options.allow_deletes)
                if options.dry_run:
                    return _dry_run_result(plan, obstacle)
                if obstacle:
                    raise HeadraceError(obstacle)
                return self._carry_out(plan, erased, offer)
            except (EmptiedError, RetryLaterError):
                raise
            except Exception as error:  # Whatever stops an export must not hold back an erasure.
                free_writer_lock()
                if options.dry_run or len(erased) == sender.sent.record.erased:
                    raise
                deleted = _delete_erased(sender, plan, erased)
                if deleted and isinstance(error, HeadraceError):
                    message = f"{error}. The {deleted:,} rows of erased people were deleted"
                    raise HeadraceError(message, values=error.values) from None
                raise

    def _read(self, sender: Sender, *, resync: bool) -> SavedSelection:
        require_own_destination(sender.name, self.exports)
        warehouse = self.warehouse
        with warehouse.session():
            progress = self.read_progress()
            model = exported_model(sender.export, progress.graph)
            if model.log_name not in progress.builds or (model.layer, model.table) not in progress.tables:
                raise HeadraceError(f"{model.label} is not built yet; `headrace run` builds it")
            if is_warehouse_replaced(self.ledger, progress.marks):
                raise HeadraceError("the warehouse is not as the last update left it; run `headrace run`")
            people = self.people_columns(model)
            selection = Selection.of(sender.export, model, warehouse, sender.destination.key, people)
            record, lineage = sender.sent.record, current_lineage(self.ledger)
            return save_selection(
                warehouse, selection, progress, record, lineage, sender.scratch, resync=resync
            )

    def _carry_out(self, plan: ExportPlan, erased: frozenset[str], offer: str) -> ExportResult:
        sender, record, saved = plan.sender, plan.sender.sent.record, plan.saved
        plan.send()
        must_forget_keys = len(erased) != record.erased or _count_erased_deletes(plan, erased) > 0
        sender.sent.merge(whole=must_forget_keys or sender.sent.keeps_rows)
        if sender.rejected:
            raise HeadraceError(
                "; ".join(f"{count:,} rows were not sent: {why}" for why, count in sender.rejected.items())
            )
        table = saved.selection.model.log_name
        record.settings, record.position = settings_of(sender.export), saved.progress.builds[table].position
        record.lineage, record.erased, record.offered, record.tries = saved.lineage, len(erased), offer, 0
        sender.sent.save()
        if saved.progress.builds[table].version:
            self._release_log(saved.selection.model.id)
        return ExportResult(record.place, plan.upserts.count, plan.deletes.count)

    def _release_log(self, model_id: str) -> None:
        """Drops the logged changes that were kept for the export. If an update is running, it does that."""
        with suppress(_BusyError), self.ledger.writer_lock(_give_up), self.warehouse.session(write=True):
            progress = self.read_progress()  # An update may have come in between.
            for model, _ in tested_positions(progress):
                if model.id == model_id:
                    held, all_tables = held_logs(progress, self.exports, self.ledger), set(progress.builds)
                    kept_logs = all_tables - {model.log_name}
                    self.warehouse.execute(
                        bookkeeping.pruning(self.warehouse, progress.builds, all_tables, kept_logs, held)
                    )
