"""A project whose files, settings and models change at random, with a history for each country."""

import copy
import os
import re
import signal
import subprocess
from datetime import timedelta
from itertools import count, cycle, product
from random import Random
from string import ascii_lowercase
from subprocess import PIPE, STDOUT

from support.histories import SNAPSHOT_SOURCES, SOURCES, History
from support.histories_rows import BUSY_USER
from support.projects import HEADRACE
from support.reference import expected_tables
from support.reference_analytics import analytics_tables
from support.reference_analytics_money import MoneyHistory
from support.reference_intake import Intake

_GAP_MINUTES = [30, 720, 10.5]
_ZONES = ["Asia/Singapore", "Australia/Sydney", "Europe/Berlin"]
_PLAIN_FILES = "{source}/{country}/{day}/*.jsonl"
_KINDS = {
    "exact": "{{{{ exact(scope=['country', 'visitor_id']) }}}} {select} {{{{ in_scope(ref('sessions')) }}}}",
    "table": "{select} {{{{ ref('sessions') }}}}",
    "view": "{{{{ config(materialized='view') }}}} {select} {{{{ ref('sessions') }}}}",
}
_MEASURES = ["page_views", "event_count", "purchases"]
OWN = "own_"


class Trial:
    """Each method in CHANGES alters the project and what is expected of it. A second call may undo it."""

    def __init__(self, sandbox, seed, histories, families=(SOURCES,)):
        """The histories take turns at `families`, each a set of sources that they land files for."""
        self.sandbox, self.random, self.intake = sandbox, Random(seed), Intake()
        self.rules, self.sources = {}, {name: {} for name in SOURCES} | copy.deepcopy(SNAPSHOT_SOURCES)
        codes = ("".join(letters) for letters in product(ascii_lowercase, repeat=2))
        self.zones = {next(codes): _ZONES[number % 2] for number in range(histories)}
        self._left_out = set()
        # By name: its kind, and what it sums.
        self.models, self._model_names = {}, (f"{OWN}{number}" for number in count())
        gaps = [timedelta(minutes=minutes) for minutes in _GAP_MINUTES]
        self.histories = [
            History(Random(f"{seed} {country}"), gaps, country, sources, sandbox, self.intake)
            for country, sources in zip(self.zones, cycle(families))
        ]
        self.money = MoneyHistory(Random(f"{seed} money"), sandbox, self.zones)
        self.save()

    def save(self):
        countries = {country: zone for country, zone in self.zones.items() if country not in self._left_out}
        self.sandbox.configure(countries=countries, sources=self.sources, sessions=self.rules)
        folder = self.sandbox.root / "dbt/models/marts"
        folder.mkdir(parents=True, exist_ok=True)
        for file in folder.glob("*.sql"):
            file.unlink()
        for name, (kind, measure) in self.models.items():
            select = f"select country, visitor_id, sum({measure}) as total from"
            (folder / f"{name}.sql").write_text(_KINDS[kind].format(select=select) + " group by 1, 2")

    def _toggle(self, source, setting, value):
        if self.sources[source].pop(setting, None) is None:
            self.sources[source][setting] = value

    def change_patterns(self):
        for source in ("events", "transactions", "users"):
            self._toggle(source, "pattern", _PLAIN_FILES)

    def change_columns(self):
        self._toggle("profiles", "columns", {"name": {"from": "language"}})
        self._toggle("transactions", "columns", {"note": "text"})

    def switch_sources(self):
        for source in ("payment_events", "wallets"):
            self._toggle(source, "enabled", False)

    def change_deletion(self):
        self._toggle("payment_events", "on_delete", "retract")
        self.intake.retract_on_delete = {"payment_events"} - set(self.intake.retract_on_delete)

    def change_countries(self):
        countries = list(self.zones)
        self._left_out = (
            set() if self._left_out else set(self.random.sample(countries, (len(countries) + 2) // 4))
        )
        if self._left_out:  # Not when they return: a new zone would rebuild what should be patched.
            self.zones[self.random.choice(countries)] = _ZONES[2]

    def change_rules(self):
        pick = self.random.choice
        self.rules = {
            "gap_minutes": pick([gap for gap in _GAP_MINUTES if gap != self.rules.get("gap_minutes", 30)]),
            "split_at_midnight": pick([True, False]),
            "split_on_campaign": pick([True, False]),
        } | pick([{}, {"attribution": "last_non_direct"}])

    def add_models(self):
        for kind in ("exact", self.random.choice(["table", "view"])):
            self.models[next(self._model_names)] = kind, self.random.choice(_MEASURES)

    def edit_models(self):
        for name, (kind, measure) in self.models.items():
            others = [other for other in _MEASURES if other != measure]
            self.models[name] = self.random.choice([kind, *_KINDS]), self.random.choice(others)

    def rename_models(self):
        self.models = {next(self._model_names): model for model in self.models.values()}

    def remove_model(self):
        if self.models:
            del self.models[self.random.choice(list(self.models))]

    def erase_someone(self):
        """Once, and after an update: the reference keeps every link that it has ever seen."""
        self.sandbox.erase(BUSY_USER)
        self.intake.erase(BUSY_USER)

    def is_matched(self, path):
        source, country, _ = path.split("/", 2)
        settings = self.sources[source]
        is_on = settings.get("enabled", True) and country not in self._left_out
        return is_on and ("pattern" not in settings or path.endswith(".jsonl"))

    def change(self, *changes):
        for change in changes:
            getattr(self, change)()
        self.save()

    def land(self, sources=SOURCES):
        project = self.sandbox.project
        for history in self.histories:
            history.next_batch(project, self.is_matched, sources)
        self.money.next_batch()

    def run_command(self, kill_after=None):
        """Whether `headrace run` came to its end. If not, it and dbt were killed after that many seconds."""
        with subprocess.Popen(
            [HEADRACE, "run"],
            cwd=self.sandbox.root,
            stdout=PIPE,
            stderr=STDOUT,
            text=True,
            process_group=0,  # A new session would escape `nice` on Linux.
        ) as run:
            try:
                said = run.communicate(timeout=kill_after)[0]
            except subprocess.TimeoutExpired:
                os.killpg(run.pid, signal.SIGKILL)
                return False
        # Histories hold broken files, for which it exits 1 after a run that succeeded.
        assert run.returncode in (0, 1) and re.search("^(Done in|Nothing new)", said, re.M), said
        return True

    def expected(self):
        """Each table's rows after an update. A file that no source matches is neither read nor counted."""
        seen = copy.copy(self.intake)
        seen.landing = {path: content for path, content in seen.landing.items() if self.is_matched(path)}
        seen.take_in()
        seen.files = {path: file for path, file in seen.files.items() if self.is_matched(path)}
        tables = dict(expected_tables(seen, config := self.sandbox.project.config))
        tables |= analytics_tables(seen, config, tables, self.money)
        if "enabled" in self.sources["payment_events"]:
            del tables["marts.payments"]
        if "columns" in self.sources["profiles"]:
            tables["marts.accounts"] = [row | {"name": row["language"]} for row in tables["marts.accounts"]]
        for name, (_, measure) in self.models.items():
            totals = {}
            for row in tables["marts.sessions"]:
                key = row["country"], row["visitor_id"]
                totals[key] = totals.get(key, 0) + row[measure]
            tables[f"marts.{name}"] = [
                {"country": country, "visitor_id": visitor, "total": total}
                for (country, visitor), total in totals.items()
            ]
        return tables


# These leave alone which files are taken in, so the reference need not know how far a killed run came.
MODEL_CHANGES = ["change_rules", "add_models", "edit_models", "rename_models", "remove_model"]
CHANGES = [
    *("change_patterns", "change_columns", "switch_sources", "change_deletion", "change_countries"),
    *MODEL_CHANGES,
]
