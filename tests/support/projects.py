"""A throwaway project, and the rows that tests land in it."""

import json
import subprocess
import sys
from pathlib import Path

import yaml

from headrace_assets import stages
from headrace_assets.erasure import find, remove
from headrace_assets.lake import retraction
from headrace_assets.lake.leases import claimable
from headrace_assets.models.graph import read_graph
from headrace_assets.models.transform import transforming
from headrace_resources.config.analytics import Marts
from headrace_resources.dbt.process import dbt_process
from headrace_resources.notices import notify
from headrace_resources.project import Project

HEADRACE = str(Path(sys.executable).with_name("headrace"))
NO_ANALYTICS = dict.fromkeys(Marts.model_fields, False)
_SOURCES = ["events", "transactions", "payment_events", "users", "profiles", "wallets", "referrals"]


def only(*sources):
    """The `sources` section that turns every other built-in source off."""
    return {name: False for name in [*_SOURCES, "ad_spend", "exchange_rates"] if name not in sources}


# Settings for a test that needs few models.
EVENTS_ONLY = {"sources": only("events"), "marts": NO_ANALYTICS}


def jsonl(*rows):
    return "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows).encode()


def view(visitor, at, **fields):
    """A page view. `at` is a timestamp, or a time of day on 2 March 2026 UTC."""
    at = at if "T" in at else f"2026-03-02T{at}{':00' if len(at) == 5 else ''}Z"
    return {"messageId": f"{visitor}@{at}", "anonymousId": visitor, "type": "page", "timestamp": at} | fields


def ingest(project):
    stages.scanner(project).scan()
    return stages.ingester(project).ingest([job.path for job in claimable(project.ledger)])


def load(project, reload=None):
    with stages.loader(project).loading(reload) as loaded:
        return loaded


def transform(project, select=None, days=None):
    dbt = stages.dbt_project(project)
    with (
        project.ledger.writer_lock(notify),
        transforming(dbt, project.warehouse, select, days, on_settled=stages.handover(project)) as outcome,
    ):
        return outcome


def graph_of(project):
    return read_graph(stages.dbt_project(project))


def is_due(project):
    return bool(stages.due_assets(project, stages.dbt_project(project), graph_of(project), []))


def retract(project, path):
    ingester = stages.ingester(project)
    retraction.retract(ingester, retraction.find_job(ingester.scanner, path, project.root))


class Sandbox:
    def __init__(self, root, **config):
        self.root = Path(root)
        (self.root / "landing").mkdir(parents=True, exist_ok=True)
        self.config = {"countries": {"sg": "Asia/Singapore", "au": "Australia/Sydney"}}
        self.configure(**config)

    @classmethod
    def with_defaults(cls, root, **config):
        """With all nine countries."""
        sandbox = cls(root)
        sandbox.config = {}
        sandbox.configure(**config)
        return sandbox

    def configure(self, **sections):
        self.config |= sections
        (self.root / "headrace.yaml").write_text(yaml.safe_dump(self.config, sort_keys=False))

    @property
    def project(self):
        return Project.find(self.root)

    def land(self, path, *rows):
        """Rows become JSON Lines; one bytes object is written as it is."""
        file = self.root / "landing" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(rows[0] if rows and isinstance(rows[0], bytes) else jsonl(*rows))
        return file

    def write(self, files, folder="dbt"):
        """Texts by path in the dbt project."""
        for name, text in files.items():
            (file := self.root / folder / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)

    def cli(self, *arguments, status=0, **options):
        done = subprocess.run(
            [HEADRACE, *arguments], cwd=self.root, capture_output=True, text=True, timeout=900, **options
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def dbt(self, *arguments, status=0):
        command = [str(Path(HEADRACE).with_name("dbt")), *arguments]
        done = subprocess.run(
            command, cwd=self.project.dbt_folder, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def ingest(self):
        return ingest(self.project)

    def load(self):
        self.ingest()
        return load(self.project)

    def update(self):
        """What `headrace run` does to the data, without the start-up time of Dagster."""
        with dbt_process(stages.dbt_project(self.project)):
            self.load()
            return transform(self.project).require_success()

    def erase(self, user):
        """What `headrace erase` does to the lake and the ledger."""
        findings = find(self.project, user)
        remove(self.project, findings)
        return findings

    def rows(self, sql):
        return self.project.warehouse.query(sql).rows
