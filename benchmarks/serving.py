"""Publishing and exports: their cost, Postgres beside dlt, and the long trials.

It uses the rig of tests/serving, so run tests/serving/install first.
Usage: python benchmarks/serving.py [--rows N] [PART...]
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil

_HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(_HERE.parent / "tests"))

import peers  # noqa: E402
from processes import measure  # noqa: E402

import conftest  # noqa: E402, F401  (It keeps every client on loopback.)
from support import serving_trials  # noqa: E402
from support.postgres import postgres  # noqa: E402
from support.segment import segment  # noqa: E402
from support.serving import Database, Marts, items  # noqa: E402

_ROUNDS, _SUM = 3, "select sum(score) from marts.items"
# In a process of its own, as dlt's is. It prints its CPU seconds after the imports, and in all.
_EXPORT = """
import sys, time
sys.path.insert(0, sys.argv[1])
import headrace_assets.exports.exporting
from support.serving import Marts
marts = Marts.reopened(sys.argv[2])
began = time.process_time()
marts.export()
print(time.process_time() - began, time.process_time())
"""
# CPU seconds with the server's, after the imports and in all; seconds elapsed; the most memory.
Cost = tuple[float, float, float, int]


def _cpu_ms(action: Callable[[], object]) -> float:
    began = time.process_time()
    action()
    return (time.process_time() - began) * 1000


def _scattered(marts: Marts, rows: int, changes: int, wave: int) -> None:
    """Eight tenths are updates, one is new rows and one deletions."""
    updated = f"from ({items(rows, salt=wave)}) where id % {rows * 10 // (changes * 8)} = {wave}"
    added = items(changes // 10, rows + wave * changes)
    marts.change("items", f"{updated} union all {added}", f"id % {rows * 10 // changes} = {wave + 50}")


def publishing(folder: Path, most: int) -> None:
    for rows in (most // 10, most):
        marts = Marts(folder / str(rows))
        marts.build("items", items(rows))
        first, idle, updates = _cpu_ms(marts.settle), _cpu_ms(marts.settle), []
        for wave in range(1, _ROUNDS + 1):
            _scattered(marts, rows, most // 1000, wave)
            updates.append(_cpu_ms(marts.settle))
        read = [min(_cpu_ms(partial(ask, _SUM)) for _ in range(3)) for ask in (marts.served, marts.rows)]
        print(
            f"{rows:,} rows, CPU ms: first {first:.0f}; no change {idle:.0f}; {most // 1000:,} changes "
            f"{statistics.median(updates):.0f}; connect and sum {read[0]:.0f}, in the warehouse {read[1]:.0f}"
        )


def _server_seconds(database: Database) -> float:
    [(checkpointer,)] = database("select pid from pg_stat_activity where backend_type = 'checkpointer'")
    time.sleep(1)  # A connection's time counts once its process has ended.
    server = psutil.Process(checkpointer).parent()
    assert server
    return sum(server.cpu_times()[:4])


def _timed(database: Database, command: list[str | Path], folder: Path) -> Cost:
    before = _server_seconds(database)
    sample = measure(command, folder)
    server = _server_seconds(database) - before
    work, whole = map(float, sample.output.split())
    return work + server, whole + server, sample.seconds, sample.peak_bytes


def _export(marts: Marts, database: Database) -> Cost:
    marts.settle()
    return _timed(database, [sys.executable, "-c", _EXPORT, _HERE.parent / "tests", marts.kept()], marts.root)


def _exporting_to(database: Database, folder: Path, table: str, rows: int) -> Marts:
    to = {"type": "postgres", "url": database.url, "table": table}
    marts = Marts(folder / table, serve=None, exports={"out": {"model": "items", "to": to}})
    marts.build("items", items(rows))
    *_, seconds, peak = _export(marts, database)
    print(f"First export of {rows:,} rows: {seconds:.1f} s, {peak / 2**20:.0f} MB at most")
    return marts


def memory(folder: Path, rows: int) -> None:
    with postgres() as port:
        for times in (1, 4, 8):
            _exporting_to(Database(port), folder, f"times_{times}", times * rows)


def dlt(folder: Path, rows: int) -> None:
    python, changes = peers.program("python"), folder / "changes.parquet"
    with postgres() as port:
        marts = _exporting_to(database := Database(port), folder, "items", rows)

        def peer(select: str) -> Cost:
            marts.warehouse.save(select, changes)
            script = _HERE / "peer_dlt_postgres.py"
            return _timed(database, [python, script, database.url, folder / "dlt", changes], folder)

        peer("select *, false as deleted from marts.items")
        # dlt makes none, and would otherwise read the whole table for each merge.
        database("create index on peer_dataset.items (id); analyze")
        for table in ("items", "peer_dataset.items"):  # So that neither pays for Postgres's upkeep.
            database(f"alter table {table} set (autovacuum_enabled = false); select sum(score) from {table}")
        for wave in range(1, _ROUNDS + 1):
            _scattered(marts, rows, rows // 100, wave)
            theirs = peer(
                "select * exclude (_surplus, _version), _surplus < 0 as deleted from raw._changes_items "
                "qualify _surplus = max(_surplus) over (partition by id)"
            )
            ours = _export(marts, database)
            total = "select count(*), sum(id * score) from {}items".format
            assert database(total("")) == database(total("peer_dataset.")) == marts.rows(total("marts."))
            print(
                f"{rows // 100:,} changes: {ours[2]:.2f} s, dlt {theirs[2]:.2f} s. CPU s: {ours[1]:.2f}, "
                f"dlt {theirs[1]:.2f}; after the imports {ours[0]:.2f}, dlt {theirs[0]:.2f}"
            )


def reader(folder: Path, rows: int) -> None:
    seen = serving_trials.reading_through_updates(folder, 100, size=rows // 20)
    print("A reader through 100 updates:", dict(seen))


def chaos(folder: Path, rows: int) -> None:
    with postgres() as port, segment() as mock:
        happened = serving_trials.waves_kills_and_outages(folder, Database(port), mock, 60, rows // 1000, 1)
    print("Each destination equalled its query after every sending of 60 waves:", dict(happened))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (publishing, dlt, memory, reader, chaos)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--rows", type=int, default=1_000_000, help="Every part's size follows from it.")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[name](Path(temporary), arguments.rows)
