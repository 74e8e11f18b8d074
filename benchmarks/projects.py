"""A project under measurement. It checks that each command did all its work."""

import json
import shutil
import sys
from datetime import date
from pathlib import Path
from typing import Any

import yaml
from datasets import GeneratedFiles
from processes import BenchmarkError, Sample, measure

from support.projects import EVENTS_ONLY, view

_PROGRAMS = Path(sys.executable).parent


def _read_through(file: Path) -> None:
    with file.open("rb") as content:
        while content.read(1 << 22):
            pass


class BenchProject:
    def __init__(self, root: Path, *, only_events: bool = False) -> None:
        """With `only_events` it has no other source, and no analytics marts."""
        shutil.rmtree(root, ignore_errors=True)
        measure([_PROGRAMS / "headrace", "init", root], root.parent)
        self.root, self.landing, self.events = root, root / "landing", 0
        self._sources = "events" if only_events else "*"
        if only_events:
            file = root / "headrace.yaml"
            settings = yaml.safe_load(file.read_text()) | EVENTS_ONLY
            file.write_text(yaml.safe_dump(settings, sort_keys=False))

    def __enter__(self) -> "BenchProject":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            shutil.rmtree(self.root)

    def land(self, deliveries: list[GeneratedFiles], source: str | None = None) -> None:
        """Links the files, and reads them once so that whoever goes first does not pay for a cold disk."""
        for delivery in deliveries:
            for file in delivery.files(source or self._sources):
                link = self.landing / file.relative_to(delivery.folder)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file)
                _read_through(file)
            self.events += delivery.events

    def land_single_events(self, count: int, day: date) -> None:
        """Each event in a file of its own, as Firehose and Segment deliver a quiet stream."""
        (folder := self.landing / "events" / "sg" / day.isoformat()).mkdir(parents=True, exist_ok=True)
        for number in range(self.events, self.events + count):
            event = view(f"single{number}", f"{day}T08:00:00Z")
            (folder / f"single{number}.jsonl").write_text(json.dumps(event) + "\n")
        self.events += count

    def warm(self) -> None:
        """A project that stood idle may have left the file cache, in which a newly built one still is."""
        _read_through(self.root / "data/dev/warehouse.duckdb")
        for file in self.landing.rglob("*"):
            file.stat()

    def headrace(self, *arguments: str, **variables: str) -> Sample:
        return measure([_PROGRAMS / "headrace", *arguments], self.root, **variables)

    def _json(self, *arguments: str) -> Any:
        return json.loads(self.headrace(*arguments, "--format", "json").output)

    def require_all_events(self, found: int) -> None:
        if found != self.events:
            raise BenchmarkError(f"{self.events:,} events landed in {self.root}, but {found:,} came through")

    def ingest(self) -> Sample:
        sample = self.headrace("ingest")
        self.require_all_events(sum(job["rows"] for job in self._json("jobs") if job["source"] == "events"))
        return sample

    def build(self, *arguments: str, **variables: str) -> Sample:
        """A command after which every event must be in a session."""
        sample = self.headrace(*arguments, **variables)
        self.require_all_events_in_sessions()
        return sample

    def require_all_events_in_sessions(self) -> None:
        countries = [folder.name for folder in (self.landing / "events").iterdir()]
        raw = " union all ".join(f"select message_id from raw.events_{country}" for country in countries)
        (row,) = self._json(
            "query",
            "select count(*) - count(distinct message_id) as repeats, "
            f"(select sum(event_count)::bigint from marts.sessions) as in_sessions from ({raw})",
        )
        self.require_all_events(row["repeats"] + (row["in_sessions"] or 0))

    def floor(self) -> Sample:
        script = Path(__file__).with_name("floor.py")
        return measure([sys.executable, script, self.landing, self.root / "floor.parquet"], self.root)

    def backfill(self, *arguments: str) -> tuple[Sample, int]:
        """Also how many times dbt set about running models, going by its own log."""
        for log in list(self.root.rglob("dbt.log*")):
            log.unlink()
        sample = self.build("backfill", *arguments, DBT_LOG_LEVEL_FILE="info")
        return sample, sum(log.read_text().count("Concurrency: ") for log in self.root.rglob("dbt.log*"))
