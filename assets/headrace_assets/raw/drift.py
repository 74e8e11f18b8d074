"""Notices when a country's files gain a field, lose one, or change one's type."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from headrace_assets.lake.reading.engine import engine_for
from headrace_assets.lake.reading.fields import normal
from headrace_assets.lake.reading.profile import SeenField, fields_in, parsed_row, type_name, value_at
from headrace_assets.lake.reading.survey import SAMPLE_LINES
from headrace_resources.config import Config
from headrace_resources.config.limits import Limits
from headrace_resources.digests import digest
from headrace_resources.ledger import Ledger, Version
from headrace_resources.stores import Store

# Each needs a look at its lake file, and `raw.rejects` has them all.
_MOST_MISFITS = 20
# Keeps the note far below DynamoDB's limit, also when a file uses ids as keys.
_MOST_REMEMBERED = 3000
_SEGMENT_FIELDS = {
    normal(f"{parent}.{name}")
    for parent, names in {
        "": "_metadata category channel groupId integrations previousId projectId traits version writeKey",
        "context": "active app channel groupId ip library locale location network os referrer screen "
        "timezone traits userAgentData",
        "context.page": "search title",
        "context.campaign": "content term",
        "context.device": "adTrackingEnabled advertisingId id manufacturer model name token version",
        "properties": "category currency keywords name revenue search title value",
    }.items()
    for name in names.split()
}


@dataclass
class _Presence:
    """How often a declared column has been in the files since it last went missing."""

    rows: int = 0
    of_rows: int = 0
    last_day: str = ""

    def is_expected(self, rows: int, day: str) -> bool:
        share = self.rows / max(self.of_rows, 1)
        return day >= self.last_day and (share > 0.95 or share * rows >= 100)


@dataclass
class _Memory:
    # The types seen of each field, under a digest of its name.
    types: dict[str, list[str]] = field(default_factory=dict)
    columns: dict[str, _Presence] = field(default_factory=dict)

    @classmethod
    def from_json(cls, text: str) -> "_Memory":
        found = json.loads(text)
        return cls(found["types"], {name: _Presence(**seen) for name, seen in found["columns"].items()})


class _File:
    """A lake version. Samples are read from it only when there is something to report."""

    def __init__(self, lake: Store, limits: Limits, version: Version) -> None:
        self._lake, self._limits, self.version = lake, limits, version
        self.fields = fields_in(version.profile)
        self.rows: int = version.profile["rows"]
        self.misfits: dict[str, list[int]] = version.profile["misfits"]

    @cached_property
    def _sample(self) -> dict[int, tuple[str, Any, str | None]]:
        lines = [0, *(seen.first_line for seen in self.fields), *(line for _, line in self.misfits.values())]
        select = (
            f"select _line, _path, _raw, _reject from lake where _line <= {SAMPLE_LINES} or _line in {lines}"
        )
        with self._lake.local_copy(self.version.key) as file:
            rows = engine_for(self._limits).over(file, select)
        return {line: (path, parsed_row(raw), reject) for line, path, raw, reject in rows}

    @property
    def name(self) -> str:
        return next((path for path, _, _ in self._sample.values()), f"a file of {self.version.day}")

    def examples(self, seen: SeenField, types: set[str]) -> str:
        values = {line: value_at(row, seen.path) for line, (_, row, _) in self._sample.items()}
        shown = [
            f"{json.dumps(value, ensure_ascii=False)[:60]} (line {line})"
            for line, value in values.items()
            if (kind := type_name(value)) and (not types or kind in types)
        ]
        return f", such as {', '.join(shown[:3])}" if shown else f", from line {seen.first_line}"

    def reject(self, line: int) -> str:
        return f"; line {line}: {self._sample[line][2]}" if line in self._sample else ""


def _new_or_changed(file: _File, memory: _Memory, ordinary: set[str], is_baseline: bool) -> list[str]:
    findings = []
    for seen in file.fields:
        name = ".".join(seen.path)
        key = digest(normal(name))[:10]
        known = memory.types.get(key)
        if known is None and len(memory.types) >= _MOST_REMEMBERED:
            continue
        memory.types[key] = sorted({*(known or []), *seen.types})
        if is_baseline:
            continue
        if known is None and not seen.column and normal(name) not in ordinary:
            findings.append(f"new field {name} in {file.name}{file.examples(seen, set())}")
        elif known and (new := set(seen.types) - set(known)):
            change = f"{' or '.join(known)} to {' or '.join(sorted(new))}"
            findings.append(f"{name} changed from {change} in {file.name}{file.examples(seen, new)}")
    return findings


def _vanished(file: _File, memory: _Memory, columns: list[str], tombstone: str | None) -> list[str]:
    present = {name: sum(seen.rows for seen in file.fields if seen.column == name) for name in columns}
    if tombstone and present.pop(tombstone) >= file.rows and sum(map(bool, present.values())) <= 2:
        return []  # Deletions carry no more than a key and a time.
    findings, day = [], file.version.day
    for name, rows in present.items():
        before = memory.columns.pop(name, _Presence())
        if not rows and before.is_expected(file.rows, day):
            findings.append(
                f"{name} is in none of the {file.rows:,} rows of {file.name}; "
                f"it was in {before.rows:,} of the {before.of_rows:,} rows before"
            )
        else:
            memory.columns[name] = _Presence(
                before.rows + min(rows, file.rows),
                before.of_rows + file.rows,
                max(before.last_day, day) if rows else before.last_day,
            )
    return findings


def drift(config: Config, ledger: Ledger, lake: Store, country: str, versions: list[Version]) -> list[str]:
    """What is new in these newly loaded versions. The first day of a country's files sets what is usual."""
    ordered = sorted(versions, key=lambda version: (version.day, version.key))
    files = [_File(lake, config.limits, version) for version in ordered if version.profile.get("rows")]
    if not files:
        return []
    source = files[0].version.source
    note, settings = f"drift:{source}:{country}", config.sources[source]
    remembered = ledger.note(note)
    memory = _Memory.from_json(remembered) if remembered else _Memory()
    ordinary = _SEGMENT_FIELDS if source == "events" else set()
    findings = []
    for file in files:
        is_baseline = not remembered and file.version.day == files[0].version.day
        findings += _new_or_changed(file, memory, ordinary, is_baseline)
        vanished = _vanished(file, memory, list(settings.columns), settings.tombstone)
        findings += [] if is_baseline else vanished
        for column, (rows, line) in file.misfits.items():
            if len(findings) < _MOST_MISFITS:
                findings.append(
                    f"{column} has another type in {rows:,} rows of {file.name}{file.reject(line)}"
                )
    ledger.set_note(note, json.dumps(asdict(memory)))
    return findings
