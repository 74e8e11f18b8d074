"""The work that is timed. Things that are compared take turns, so that they share the machine's moods."""

import sys
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import peers
from datasets import Dataset
from dropped_files import drop_files
from processes import Sample
from projects import BenchProject

# DuckDB takes this for the machine's memory, as it would a container's limit, which only root could set.
_FOUR_GIGABYTES = {"SLURM_MEM_PER_NODE": "4G"}
_PEER = {"peer, first run", "peer, next day"}


@dataclass
class Bench:
    cache: Path
    work: Path
    # The names of the samples to take. Others may be taken on the way.
    wanted: set[str]
    repeats: int
    slow_repeats: int
    scale: float
    day_scale: float
    samples: dict[str, list[Sample]] = field(default_factory=lambda: defaultdict(list))
    backfill_invocations: list[int] = field(default_factory=list)
    # The peer's wrong sessions, and all of them.
    peer_wrong: tuple[int, int] = (0, 0)

    def run(self) -> None:
        for experiment, names in [
            (self._ingest, {"ingest"}),
            (self._daily, {"first run", "idle run", "next day", "rebuild", *_PEER}),
            (self._dev, {"dropped file", "first dropped file"}),
            (self._backfill, {"backfill"}),
            (self._big_file, {"big file"}),
            (self._capped, {"capped, large"}),
        ]:
            if names & self.wanted:
                experiment()

    def _record(self, name: str, sample: Sample) -> None:
        self.samples[name].append(sample)
        print(f"{name}: {sample.seconds:.2f} s, {sample.peak_bytes / 1e6:,.0f} MB", file=sys.stderr)

    def _days(self, count: int) -> int:
        return max(1, round(count * self.day_scale))

    def _dataset(self, events_per_day: int = 100_000) -> Dataset:
        return Dataset(self.cache, max(1, round(events_per_day * self.scale)))

    def _ingest(self) -> None:
        for _ in range(self.repeats):
            with BenchProject(self.work / "ingest") as project:
                project.land(self._dataset().days(0, self._days(50)), "events")
                self._record("ingest floor", project.floor())
                self._record("ingest", project.ingest())

    def _daily(self) -> None:
        """Each repeat takes a new day, so the long history is built once and never copied."""
        data, short_days, long_days = self._dataset(), self._days(10), self._days(100)
        with ExitStack() as stack:
            long = None
            if "next day, long history" in self.wanted:
                long = stack.enter_context(BenchProject(self.work / "long"))
                long.land(data.days(0, long_days))
                self._record("building the long history", long.build("run"))
            for repeat in range(self.repeats):
                day = long_days + repeat
                with BenchProject(self.work / "short") as short:
                    short.land(data.days(day - short_days, short_days))
                    self._record("floor", short.floor())
                    self._record("first run", short.build("run"))
                    self._record("idle run", short.headrace("run"))
                    for name, project in ("next day", short), ("next day, long history", long):
                        if project:
                            project.land([data.delivery(day)])
                            project.warm()
                            self._record(name, project.build("run"))
                    if "rebuild" in self.wanted:
                        self._record("rebuild", short.build("rebuild"))
        if _PEER & self.wanted:
            peer = peers.Pipeline(self.work / "peer")
            self._record("peer, first run", peer.run(data.days(long_days - short_days, short_days)))
            for day in data.days(long_days, self.repeats):
                self._record("peer, next day", peer.run([day]))
            self.peer_wrong = peer.wrong_sessions()

    def _dev(self) -> None:
        for _ in range(self.repeats):
            self._record("imports", peers.imports())
        for number, sample in enumerate(drop_files(self.work / "dev", 1 + self.repeats)):
            self._record("dropped file" if number else "first dropped file", sample)

    def _backfill(self) -> None:
        """A million events over a year. They come a month at a time, which spares 22,000 small files."""
        data, days = self._dataset(1_000_000 // 365), self._days(365)
        period = ["--from", str(data.market.date_of(0)), "--to", str(data.market.date_of(days - 1))]
        with BenchProject(self.work / "year") as project:
            project.land([data.delivery(min(since + 31, days) - 1, since) for since in range(0, days, 31)])
            project.build("run")
            for _ in range(self.repeats):
                self._record("rebuild of a year", project.build("rebuild"))
                sample, invocations = project.backfill(*period, "--select", "sessions")
                self._record("backfill", sample)
                self.backfill_invocations.append(invocations)

    def _big_file(self) -> None:
        for _ in range(self.slow_repeats):
            with BenchProject(self.work / "big-file") as project:
                project.land([self._dataset().one_file(round(5e9 * self.scale * self.day_scale))])
                self._record("big file", project.ingest())

    def _capped(self) -> None:
        """The times are for each million events."""
        for name, days, repeats in (
            ("capped, small", 20, self.repeats),
            ("capped, large", 200, self.slow_repeats),
        ):
            for _ in range(repeats):
                with BenchProject(self.work / "capped") as project:
                    project.land(self._dataset().days(0, self._days(days)))
                    sample = project.build("run", **_FOUR_GIGABYTES)
                    self._record(name, replace(sample, seconds=sample.seconds * 1e6 / project.events))
