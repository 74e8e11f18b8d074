"""The contract's landing rules in plain Python: which rows of which files count.

The reference modules share no code with the product, and know only the inputs that `histories` writes.
"""

import gzip
import json
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta

TIMES = {"timestamp", "originalTimestamp", "sentAt", "receivedAt", "created_at", "updated_at"}
TIMES |= {"createdAt", "updatedAt"}
# Of each tuple, a row needs one field.
REQUIRED = {
    "events": [("timestamp", "originalTimestamp", "receivedAt")],
    "transactions": [("id",)],
    "payment_events": [("event_id",), ("payment_id",), ("timestamp",)],
    "users": [("_id",)],
    "profiles": [("_id",)],
    "wallets": [("_id",)],
    "referrals": [("_id",)],
    "listings": [("id",)],
    "prices": [("id",)],
}
SNAPSHOTS = {"listings", "prices"}
USER_FIELDS = {
    "events": ["userId"],
    "transactions": ["user_id"],
    "users": ["_id"],
    "profiles": ["userId"],
    "wallets": ["userId"],
    "referrals": ["referrerId", "refereeId"],
}
# The key and the version's field of each source in which a record's user can change.
VERSIONED = {"transactions": ("id", "updated_at")}
VERSIONED |= dict.fromkeys(["profiles", "wallets", "referrals"], ("_id", "updatedAt"))
VISITOR_FIELDS = ["anonymousId", "previousId"]
IDS = {*VISITOR_FIELDS, "userId", "user_id"}
PLACEHOLDERS = {"null", "undefined", "guest", "[object object]"}
MARKER = "_SUCCESS"


def _instant(value):
    if isinstance(value, int):
        return datetime(1970, 1, 1) + timedelta(milliseconds=value * 1000 if value < 1e11 else value)
    moment = datetime.fromisoformat(value)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _without_mongo(document):
    if len(document) == 1 and (tag := next(iter(document))).startswith("$"):
        return int(document[tag]) if tag == "$numberLong" else document[tag]
    return document


def _row(source, line):
    """None for a bad row."""
    try:
        given = json.loads(line, object_hook=_without_mongo, parse_float=str)
        row = {name: value for name, value in given.items() if value not in (None, "")}
        row = {name: value.strip() if isinstance(value, str) else value for name, value in row.items()}
        row = {
            name: row[name] for name in row if name not in IDS or str(row[name]).lower() not in PLACEHOLDERS
        }
        row |= {name: _instant(row[name]) for name in TIMES & row.keys()}
    except ValueError:
        return None
    return row if all(row.keys() & set(names) for names in REQUIRED[source]) else None


def _rows(source, content, earlier_rows):
    """A file's rows in order, with None for each bad one; or None if it fails whole."""
    try:
        text = (gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content).decode()
        if unfinished := text.rpartition("\n")[2]:
            json.loads(unfinished)
    except (EOFError, ValueError):
        return None
    rows = [_row(source, line) for line in text.splitlines()]
    emptied = not content and any(earlier_rows or [])
    return None if emptied or rows.count(None) > len(rows) / 2 else rows


def _version(source, country, row):
    """A row's record, and its users."""
    record = (source, country, row[VERSIONED[source][0]]) if source in VERSIONED else None
    return record, tuple(row[name] for name in USER_FIELDS.get(source, []) if name in row)


@dataclass
class File:
    source: str
    country: str
    day: str
    name: str
    content: bytes | None = None
    rows: list | None = None
    retracted: bool = False


@dataclass
class Intake:
    """Is told what a user does, and when a run looks at landing."""

    retract_on_delete: frozenset = frozenset()
    landing: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    # Each (user, visitor) that any good version ever showed together.
    links: set = field(default_factory=set)
    erased_users: set = field(default_factory=set)
    erased_visitors: set = field(default_factory=set)
    # The versions that go with a record whose newest was an erased user's, as `_version` tells them.
    erased_versions: set = field(default_factory=set)
    # The same of every row that any good version of a file ever had.
    seen_versions: set = field(default_factory=set)

    def take_in(self):
        for path, content in self.landing.items():
            file = self.files.setdefault(path, File(*path.split("/")))
            if content != file.content and (rows := _rows(file.source, content, file.rows)) is not None:
                file.rows, file.retracted = rows, False
                self.seen_versions |= {_version(file.source, file.country, row) for row in rows if row}
                self.links |= {
                    (row.get("userId"), row.get(name)) for row in rows if row for name in VISITOR_FIELDS
                }
            file.content = content

    def retract(self, path):
        self.files[path].retracted = True

    def erase(self, user):
        self.erased_visitors |= {visitor for linked, visitor in self.links if linked == user}
        for source, country in {(file.source, file.country) for file in self.files.values()}:
            if source in VERSIONED:
                self._erase_records(source, country, user)
        self.erased_users.add(user)

    def _erase_records(self, source, country, user):
        key, version = VERSIONED[source]

        def made_at(row):
            end_of_day = datetime.combine(date.fromisoformat(row["delivery_day"]), time.max)
            stated = row.get(version) or datetime.min
            return end_of_day if row.get("deleted") and stated.year < 2000 else stated

        newest = {row[key]: row for row in sorted(self.delivered(source, country), key=made_at)}
        for row in newest.values():
            record, users = _version(source, country, row)
            if user in users:
                self.erased_versions |= {
                    (record, ()),
                    *(seen for seen in self.seen_versions if seen[0] == record),
                }

    def _is_erased(self, source, country, row):
        if _version(source, country, row) in self.erased_versions:
            return True
        if source == "events" and "userId" not in row:
            return any(row.get(name) in self.erased_visitors - {None} for name in VISITOR_FIELDS)
        return any(row.get(name) in self.erased_users for name in USER_FIELDS.get(source, []))

    def _counts(self, path):
        file = self.files[path]
        withdrawn = file.retracted or (file.source in self.retract_on_delete and path not in self.landing)
        return file.rows is not None and not withdrawn

    def _newest_complete_day(self, paths):
        marked = {self.files[path].day for path in paths if self.files[path].name == MARKER}
        parts = [path for path in paths if self.files[path].name != MARKER]
        days = marked & {self.files[path].day for path in parts}
        for path in parts:
            if not self._counts(path) or None in self.files[path].rows:
                days.discard(self.files[path].day)
        return max(days, default="")

    def delivered(self, source, country):
        """The good rows in delivery order, each with its `delivery_day`."""
        paths = sorted(path for path in self.files if path.startswith(f"{source}/{country}/"))
        first_day = self._newest_complete_day(paths) if source in SNAPSHOTS else ""
        files = [self.files[path] for path in paths if self._counts(path)]
        return [
            row | {"delivery_day": file.day}
            for file in files
            for row in file.rows
            if row and file.day >= first_day and not self._is_erased(source, country, row)
        ]

    def rejects(self):
        return [
            {"source": file.source, "country": file.country, "path": path, "line": line}
            for path, file in self.files.items()
            if self._counts(path) and file.source not in SNAPSHOTS
            for line, row in enumerate(file.rows, 1)
            if row is None
        ]
