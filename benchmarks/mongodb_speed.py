"""Times a snapshot from MongoDB to the lake against a plain loop, and what MongoDB adds to an idle run.

Run tests/mongodb/install first. Usage: python benchmarks/mongodb_speed.py
"""

import argparse
import json
import os
import random
import resource
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bson import Decimal128, ObjectId
from processes import measure

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import conftest  # noqa: F401  (It keeps every client on loopback.)
from support.mongodb import Server
from support.projects import HEADRACE, Sandbox

OTHER_SOURCES = ["events", "transactions", "payment_events", "users", "profiles", "wallets", "referrals"]
ORDERS = {
    "country": "sg",
    "key": "id",
    "columns": {
        "id": {"from": "_id"},
        "user_id": "text",
        "status": "text",
        "total": "decimal",
        "created_at": "timestamp",
        "updated_at": "timestamp",
        "city": {"from": "address.city"},
    },
}
MONGODB = {"uri": "${MONGO_URI}", "database": "shop_sg", "collection": "orders"}
PLAIN_LOOP = """
import os, pymongo
from bson import json_util

with open("plain.jsonl", "w") as file:
    for document in pymongo.MongoClient(os.environ["MONGO_URI"]).shop_sg.orders.find():
        file.write(json_util.dumps(document) + "\\n")
"""


def order(chance):
    at = datetime(2026, 3, 2, tzinfo=UTC) + timedelta(seconds=chance.randrange(10**7))
    items = [
        {"productId": ObjectId(), "name": f"Product {chance.randrange(10**4)}", "quantity": 2, "price": 19.99}
        for _ in range(chance.randint(2, 4))
    ]
    return {
        "userId": ObjectId(),
        "status": chance.choice(["paid", "shipped", "cancelled"]),
        "total": Decimal128(f"{chance.randrange(10**5) / 100:.2f}"),
        "createdAt": at,
        "updatedAt": at + timedelta(hours=1),
        "address": {"street": f"{chance.randrange(999)} Orchard Road", "city": "Singapore", "zip": "238801"},
        "items": items,
        "note": "Leave it at the door, please.",
    }


def timed(name, command, folder, uri, repeats=1):
    """The processor seconds of the quickest repeat. The server's are left out."""

    def once():
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        sample = measure(command, folder, MONGO_URI=uri)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return (
            after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
            sample.seconds,
            sample.peak_bytes,
        )

    processor, wall, peak = map(min, zip(*(once() for _ in range(repeats)), strict=True))
    print(f"{name}: {processor:.2f} processor s, {wall:.2f} s, {peak / 2**20:,.0f} MiB", flush=True)
    return processor


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=400_000)
    count, chance = parser.parse_args().documents, random.Random(1)
    off = dict.fromkeys(OTHER_SOURCES, False)
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "server")) as server:
        os.environ["MONGO_URI"], orders = server.uri, server.admin.shop_sg.orders
        for size in (count // 4, count):
            while (missing := size - orders.estimated_document_count()) > 0:
                orders.insert_many([order(chance) for _ in range(min(missing, 10_000))])
            sandbox = Sandbox(
                Path(folder, str(size)), sources=off | {"orders": ORDERS | {"mongodb": MONGODB}}
            )
            ours = timed(
                f"headrace ingest, {size:,} documents", [HEADRACE, "ingest"], sandbox.root, server.uri
            )
            assert (
                sum(job["rows"] for job in json.loads(sandbox.cli("jobs", "--format", "json").stdout)) == size
            )
        plain = timed(
            f"plain loop, {count:,} documents", [sys.executable, "-c", PLAIN_LOOP], folder, server.uri
        )
        print(f"Bytes a document: {server.admin.shop_sg.command('collStats', 'orders')['avgObjSize']}")
        print(f"Speed against the plain loop: {plain / ours:.2f}")
        orders.drop()
        orders.insert_one(order(chance))
        for name, settings in [("with", {"mongodb": MONGODB}), ("without", {})]:
            sandbox = Sandbox(Path(folder, name), sources=off | {"orders": ORDERS | settings})
            sandbox.cli("run")
            timed(f"idle run {name} MongoDB", [HEADRACE, "run"], sandbox.root, server.uri, repeats=5)


if __name__ == "__main__":
    main()
