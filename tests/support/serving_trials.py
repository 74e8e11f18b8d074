"""Long random trials of publishing and exports. Tests run them briefly, benchmarks/serving.py in full."""

import json
import os
import random
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from functools import partial

import duckdb

from headrace_resources.errors import HeadraceError
from support.segment import WRITE_KEY
from support.serving import Marts, items, killed

# One connection that stays open, and a new one beside it for every other query, as in a pool.
_READER = """
import collections, duckdb, json, select, sys
kept, seen, last = duckdb.connect(sys.argv[1], read_only=True), collections.Counter(errors=0), 0
QUERY = '''
    select count(*), sum(score), max(wave), (select sum(score) from marts.items where id % 2 = 0)
        + (select sum(score) from marts.items where id % 2 = 1), max(rows), max(total)
    from marts.items, marts.totals
'''
print(flush=True)
while not (is_last := bool(select.select([sys.stdin], [], [], 0)[0])) or not seen["last"]:
    seen["queries"] += 1
    seen["last"] += is_last
    try:
        connection = kept if seen["queries"] % 2 else duckdb.connect(sys.argv[1], read_only=True)
        [(rows, total, wave, again, *expected)] = connection.execute(QUERY).fetchall()
        seen["wrong"] += [rows, total] != expected or again != total or wave < last
        seen["waves"] += wave != last
        last = wave
    except duckdb.Error as error:
        seen["errors"] += 1
        print(error, file=sys.stderr)
print(json.dumps({**seen, "last": last, "version": duckdb.__version__}))
"""


def _wave(marts, chance, size, number):
    start = chance.randrange(size)
    rows = f"from ({items(chance.choice([1, 20, size // 20]), start, number)})"
    marts.change("items", rows, delete=f"hash(id, {number}) % 50 = 0")


def reading_through_updates(root, updates, size=60_000, seed=0, library=None):
    """Two marts change together, and every fourth update is first killed. Returns what the reader counted."""
    marts, chance = Marts(root), random.Random(seed)
    totals = "select 1 as id, {} as wave, count(*) as rows, sum(score) as total from marts.items".format
    marts.build("items", items(size), day="day")
    marts.build("totals", totals(0))
    marts.settle()
    environment = os.environ | ({"PYTHONPATH": str(library)} if library else {})
    with subprocess.Popen(
        [sys.executable, "-c", _READER, marts.serve], stdin=-1, stdout=-1, text=True, env=environment
    ) as reader:
        reader.stdout.readline()
        for number in range(1, updates + 1):
            _wave(marts, chance, size, number)
            marts.change("totals", totals(number))
            if number % 4 == 0:
                killed(marts.settle, chance.randrange(60, 260))
            marts.settle()
        return Counter(json.loads(reader.communicate()[0]))


def waves_kills_and_outages(root, database, segment, waves, size=300, seed=0):
    """Asserts that each destination equals its query whenever its export succeeds. Returns what happened."""
    chance, table, happened = random.Random(seed), f"trial_{seed}", Counter()
    selection = {"model": "items", "where": "score >= 20", "columns": ["user_id", "score", "note"]}
    exports = {
        "postgres": {"type": "postgres", "url": database.url, "table": table},
        "files": {"type": "files", "path": "out"},
        "segment": {
            "type": "segment",
            "write_key": WRITE_KEY,
            "endpoint": segment.url,
            "events_per_second": 10**6,
        },
    }
    marts = Marts(root, exports={name: selection | {"to": to} for name, to in exports.items()})

    def in_file():
        with duckdb.connect() as connection:
            return connection.sql(f"from '{marts.root}/out/files.parquet'").fetchall()

    held = {
        "postgres": lambda: database(f"select user_id, score, note from {table}"),
        "files": in_file,
        "segment": lambda: [(user, traits["score"], traits["note"]) for user, traits in segment.held.items()],
    }
    marts.build("items", items(size), day="day")
    marts.settle()
    marts.export("postgres")
    for number in range(1, waves + 1):
        if chance.random() < 0.1:
            marts.build("items", "from marts.items", day="day")
        # Few salts, so that a row often goes back to what it was.
        _wave(marts, chance, size, chance.randrange(3))
        marts.settle()
        for name in exports:
            fate = (
                "sent" if number == waves else chance.choice(["sent", "killed", "killed", "outage", "left"])
            )
            if fate == "killed":
                fate = "killed" if killed(partial(marts.export, name), chance.randrange(120, 480)) else "sent"
            if fate == "outage" and name != "files":
                segment.is_down = True
                database(f"alter table {table} add constraint down check (false) not valid")
                with suppress(HeadraceError):
                    marts.export(name)
                segment.is_down = False
                database(f"alter table {table} drop constraint down")
            elif fate in ("sent", "outage"):
                fate = "sent"
                marts.export(name)
                wanted = marts.rows("select user_id, score, note from marts.items where score >= 20")
                assert sorted(held[name]()) == sorted(wanted), f"{name} in wave {number} of seed {seed}"
            happened[fate] += 1
    assert not segment.dropped
    return happened
