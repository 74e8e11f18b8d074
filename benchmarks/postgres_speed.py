"""Times a snapshot from Postgres to the lake against dlt, then changes, then a run with none.

Run tests/postgres/install first. Usage: python benchmarks/postgres_speed.py
"""

import argparse
import os
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from processes import BenchmarkError, measure

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import conftest  # noqa: F401  (It keeps every client on loopback.)
from support.postgres import Database, postgres
from support.projects import HEADRACE, Sandbox, only

TABLE = """
create table orders (
    id bigint primary key, user_id uuid, status text, total numeric(12, 2), currency text, quantity int,
    is_gift boolean, note text, created_at timestamptz, updated_at timestamptz
)
"""
ROWS = """
insert into orders
select
    i, md5((i % 50000)::text)::uuid, (array['paid', 'shipped', 'cancelled'])[1 + i % 3], i % 99991 / 100.0,
    'SGD', 1 + i % 5, i % 7 = 0, 'Leave it at ' || md5(i::text), at, at + interval '1 hour'
from generate_series({}, {}) as i,
    lateral (select timestamptz '2026-01-01' + i * interval '7.001 s' as at) as made
"""
ORDERS = {
    "country": "sg",
    "key": "id",
    "columns": {"id": "integer", "user_id": "text", "status": "text", "total": "decimal", "currency": "text"}
    | {"quantity": "integer", "is_gift": "boolean", "note": "text"}
    | {"created_at": "timestamp", "updated_at": "timestamp"},
}
LIVE = {"postgres": {"url": "${SOURCE_DATABASE}", "table": "orders"}}


def report(name, samples):
    """Prints medians, and returns them: seconds, and the client's processor seconds."""
    seconds, processor, peak = (
        statistics.median(getattr(sample, figure) for sample in samples)
        for figure in ("seconds", "cpu_seconds", "peak_bytes")
    )
    print(f"{name}: {seconds:.2f} s, {processor:.2f} processor s, {peak / 2**20:,.0f} MiB", flush=True)
    return seconds, processor


def install_dlt(folder):
    uv, venv = Path(sys.executable).with_name("uv"), folder / "dlt"
    packages = ["dlt[sql_database,parquet,filesystem]>=1.31,<2", "psycopg2-binary", "numpy"]
    measure([uv, "venv", "--quiet", "--python", sys.executable, venv], folder)
    measure([uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", venv, *packages], folder)
    return venv / "bin" / "python"


def ingested(database, sandbox, rows):
    """Times `headrace ingest`, which must bring so many new rows into the lake."""

    def in_lake():
        return sum(job.good.rows["sg"] for job in sandbox.project.ledger.between() if job.good)

    before = in_lake()
    sample = measure([HEADRACE, "ingest"], sandbox.root, SOURCE_DATABASE=database.url)
    if in_lake() - before != rows:
        raise BenchmarkError(f"Headrace took {in_lake() - before} rows of {rows}")
    return sample


def new_project(database, folder, settings=LIVE):
    database.drop_slots()
    return Sandbox(tempfile.mkdtemp(dir=folder), sources=only() | {"orders": ORDERS | settings})


def by_dlt(python, database, folder, rows):
    url = database.url.replace("postgresql:", "postgresql+psycopg2:")
    script = Path(__file__).resolve().with_name("peer_dlt_sql_table.py")
    sample = measure([python, script, url, "orders", tempfile.mkdtemp(dir=folder)], folder)
    if int(sample.output) != rows:
        raise BenchmarkError(f"dlt took {sample.output} rows of {rows}")
    return sample


def time_idle_runs(database, folder):
    database.sql("delete from orders where id > 1", "create table noise (n int)")
    projects = {"without": new_project(database, folder, {}), "with": new_project(database, folder)}
    samples = {name: [] for name in projects}
    for sandbox in projects.values():
        sandbox.cli("run")
    for _ in range(5):
        for name, sandbox in projects.items():
            database.sql("insert into noise values (1)")  # The server is not idle, so the slot is read.
            samples[name].append(measure([HEADRACE, "run"], sandbox.root, SOURCE_DATABASE=database.url))
    for name in projects:
        report(f"idle run {name} Postgres", samples[name])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dlt-python", help="A Python that has dlt. By default it is installed anew.")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        postgres(wal_level="logical") as port,
        closing(Database(port, "shop")) as database,
    ):
        folder, rows, quarter = Path(name), options.rows, options.rows // 4
        python, os.environ["SOURCE_DATABASE"] = options.dlt_python or install_dlt(folder), database.url
        database.sql(TABLE, "create publication headrace for table orders", ROWS.format(1, quarter))
        report(
            f"headrace ingest, {quarter:,} rows", [ingested(database, new_project(database, folder), quarter)]
        )
        database.sql(ROWS.format(quarter + 1, rows), "vacuum analyze orders")
        ours, theirs = [], []
        for _ in range(options.repeats):  # In turns, so that other work on the machine slows both alike.
            ours.append(ingested(database, sandbox := new_project(database, folder), rows))
            theirs.append(by_dlt(python, database, folder, rows))
        figures = zip(
            report(f"dlt, {rows:,} rows", theirs),
            report(f"headrace ingest, {rows:,} rows", ours),
            strict=True,
        )
        print(
            "Speed against dlt: {:.2f} by the clock, {:.2f} by processor time".format(
                *(a / b for a, b in figures)
            )
        )
        database.sql("update orders set quantity = 9 where id % 10 = 0")
        report(f"headrace ingest, {rows // 10:,} changes", [ingested(database, sandbox, rows // 10)])
        database.drop_slots()
        time_idle_runs(database, folder)


if __name__ == "__main__":
    main()
