"""Kills the extractor at random under constant writes, and compares the staging table with the collection.

Run tests/mongodb/install first. Usage: python benchmarks/mongodb_chaos.py
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import conftest  # noqa: F401  (It keeps every client on loopback.)
from headrace_assets.extract.feeds import CHECKPOINT
from support.mongodb import Server
from support.projects import Sandbox

DOCUMENTS = 3000
OTHER_SOURCES = ["events", "transactions", "payment_events", "users", "profiles", "wallets", "referrals"]
ITEMS = {
    "mongodb": {"uri": "${MONGO_URI}", "database": "shop_sg", "collection": "items"},
    "country": "sg",
    "columns": {"n": "integer"},
}
# What `headrace ingest` does, over and over, with pages so small that a snapshot has thirty.
EXTRACTOR = """
from headrace.extraction import take_changes
from headrace_assets.extract import extracting, pages
from headrace_resources import notices
from headrace_resources.project import Project

pages.PAGE_BYTES, extracting.CATCH_UP_SECONDS = 2500, 0
with notices.listening(lambda level, text: print(text, flush=True)):
    while True:
        assert not take_changes(Project.find(), recorded=False)
"""


def key(number):
    return number if number % 2 else f"text{number}"


def keep_writing(server, chance, stop, figures):
    items = server.admin.shop_sg.items

    def write(session=None):
        chosen = {"_id": key(chance.randrange(DOCUMENTS))}
        if chance.random() < 0.25:
            items.delete_one(chosen, session=session)
        else:
            items.update_one(chosen, {"$inc": {"n": 1}}, upsert=True, session=session)
        figures["writes"] += 1

    while not stop.wait(0.05):
        write()
        if chance.random() < 0.1:
            with server.admin.start_session() as session:
                session.with_transaction(lambda session: [write(session) for _ in range(5)])


def kill_one(sandbox, chance, figures):
    """At a random moment after its first page."""
    command = [sys.executable, "-c", EXTRACTOR]
    with subprocess.Popen(command, cwd=sandbox.root, stdout=subprocess.PIPE, text=True) as process:
        said = []
        while not (said and said[-1].startswith("Extracted")):
            said.append(process.stdout.readline())
            if not said[-1]:
                sys.exit("The extractor failed.")
        time.sleep(chance.uniform(0, 1))
        process.kill()
        said += process.stdout.readlines()
    figures.update(line.partition(": ")[2].partition(".")[0] for line in said if "new snapshot" in line)
    place = CHECKPOINT.of("extract/items/sg").read(sandbox.project.ledger)
    figures["kills in the stream" if place.snapshot_from is None else "kills in a snapshot"] += 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=54)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance, figures, stop = random.Random(options.seed), Counter(), threading.Event()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder, "server"), "--oplogSize", "1") as server,
    ):
        os.environ["MONGO_URI"], database = server.uri, server.admin.shop_sg
        sandbox = Sandbox(
            Path(folder, "project"), sources=dict.fromkeys(OTHER_SOURCES, False) | {"items": ITEMS}
        )
        database.items.insert_many({"_id": key(number), "n": 0} for number in range(DOCUMENTS))
        writer = threading.Thread(
            target=keep_writing, args=(server, random.Random(options.seed), stop, figures)
        )
        writer.start()
        try:
            for number in range(options.kills):
                if number == options.kills // 3:
                    server.overrun_oplog()
                elif number == options.kills * 2 // 3:
                    database.new.insert_many(database.items.find({"n": {"$ne": 1}}))
                    database.new.rename("items", dropTarget=True)
                kill_one(sandbox, chance, figures)
            assert writer.is_alive()
        finally:
            stop.set()
            writer.join()
        sandbox.cli("run")
        expected = Counter((str(found["_id"]), found["n"]) for found in database.items.find())
        staged = Counter(sandbox.rows("select id, n from staging.stg_items"))
    figures["documents"] = expected.total()
    figures["documents different"] = len({row[0] for row in (expected - staged) + (staged - expected)})
    for name, figure in figures.items():
        print(f"{name}: {figure:,}")
    sys.exit(bool(figures["documents different"]))


if __name__ == "__main__":
    main()
