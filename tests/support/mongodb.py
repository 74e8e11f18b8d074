"""A throwaway MongoDB on loopback, from tests/mongodb/install."""

import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pymongo

from support.daemon import free_port

MONGOD = Path(__file__).parents[2] / ".tools/mongodb/bin/mongod"
PASSWORD = "s3cr3t-of-the-reader"


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


class Server:
    """With logins: `admin` may do all, and `uri` is of a user with the `read` role on shop_sg and shop_au."""

    def __init__(self, folder, *options, standalone=False):
        self.folder, self.port, self.standalone = Path(folder), free_port(), standalone
        self.host = f"127.0.0.1:{self.port}"
        self.uri = f"mongodb://reader:{PASSWORD}@{self.host}/?authSource=admin"
        self.admin_uri = f"mongodb://root:root@{self.host}/?authSource=admin"
        (self.folder / "data").mkdir(parents=True)
        key = self.folder / "key"
        key.write_text("onlyfortests")
        key.chmod(0o600)
        self._command = [
            MONGOD,
            "--bind_ip",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--nounixsocket",
            "--auth",
        ]
        self._command += ["--dbpath", self.folder / "data", "--logpath", self.folder / "log", *options]
        self._command += [
            "--wiredTigerCacheSizeGB",
            "0.5",
            "--setParameter",
            "diagnosticDataCollectionEnabled=0",
        ]
        self._command += ["--syncdelay", "2"]  # The oplog is trimmed only up to a checkpoint.
        self._command += [] if standalone else ["--replSet", "rs0", "--keyFile", key]

    def __enter__(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        try:
            with pymongo.MongoClient(
                self.host, directConnection=True, serverSelectionTimeoutMS=120_000
            ) as first:
                if not self.standalone:
                    first.admin.command(
                        "replSetInitiate", {"_id": "rs0", "members": [{"_id": 0, "host": self.host}]}
                    )
                until(lambda: first.admin.command("hello")["isWritablePrimary"])
                first.admin.command("createUser", "root", pwd="root", roles=["root"])
            self.admin = pymongo.MongoClient(self.admin_uri, w=1)
            roles = [{"role": "read", "db": f"shop_{country}"} for country in ("sg", "au")]
            self.admin.admin.command("createUser", "reader", pwd=PASSWORD, roles=roles)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with suppress(AttributeError):
            self.admin.close()
        self._process.kill()
        self._process.wait()

    def overrun_oplog(self):
        """Writes elsewhere until all that is in the oplog now has left it. Needs a small --oplogSize."""
        oplog = self.admin.local["oplog.rs"]
        newest = oplog.find_one(sort=[("$natural", -1)])["ts"]

        def has_left():
            self.admin.other.filler.replace_one({}, {"at": time.time(), "text": "x" * 2**19}, upsert=True)
            self.admin.admin.command("fsync")
            with suppress(pymongo.errors.OperationFailure):  # Its first entry went while being read.
                return oplog.find_one(projection=["ts"], sort=[("$natural", 1)])["ts"].time > newest.time + 1

        until(has_left)
