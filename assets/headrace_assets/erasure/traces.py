"""Takes a person out of what was written about the data: messages, logs and the report."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from headrace_assets.erasure.mentions import as_words, is_distinctive

ERASED = "(erased)"
# How history that earlier releases wrote quotes rows: a drift sample, a rejected value, a failed test's
# rows, and those that `verify` found. A cut-off id or an e-mail address cannot be told from others' values.
_QUOTED_ROWS = re.compile(
    r"""(?mx)
      (?<=,\ such\ as\ ) .* \(line\ \d+\)$
    | (?<=\w:\ ) '.*' (?=\ is\ )
    | (?<=\d:\ ) \[\{" .*
    | (?<=^\ \ ) \{' .*
    | (?<=inputs,\ such\ as\ ) \[ .*
    """
)
_QUOTED = re.compile(r"""(?<!\w)['"].*""")


class Redactor:
    def __init__(self, ids: Collection[str]) -> None:
        self.mention = re.compile(as_words(ids))
        distinctive = list(filter(is_distinctive, ids))
        self._distinctive = re.compile(as_words(distinctive) if distinctive else "(?!)")

    def may_change(self, stored: str) -> bool:
        """A quick look at the JSON in which messages are stored."""
        signs = ("such as ", "' is ", ": [{\\", "  {'")
        return any(sign in stored for sign in signs) or bool(self.mention.search(stored))

    def _line(self, line: str) -> str:
        line = _QUOTED.sub(lambda rest: ERASED if self.mention.search(rest[0]) else rest[0], line, count=1)
        # Outside quotes a short id is likelier a count or a plain word.
        while found := self._distinctive.search(line):
            line = f"{line[: found.start()]} {ERASED} {line[found.end() :]}".strip()
        return line

    def __call__(self, message: str) -> str:
        message = _QUOTED_ROWS.sub(ERASED, message)
        return "\n".join(map(self._line, message.split("\n"))) if self.mention.search(message) else message


def _files(places: Collection[Path]) -> Iterator[tuple[Path, str]]:
    for place in places:
        for file in place.rglob("*") if place.is_dir() else [place]:
            with suppress(FileNotFoundError):
                if file.is_file():
                    yield file, file.read_bytes().decode(errors="surrogateescape")


def redact_logs(places: Collection[Path], redactor: Redactor) -> None:
    """In place, because a running process may be adding to one."""
    for file, text in _files(places):
        if (redacted := redactor(text)) != text:
            file.write_bytes(redacted.encode(errors="surrogateescape"))


def delete_mentioning(places: Collection[Path], redactor: Redactor) -> None:
    """For files that are made anew when they are needed."""
    for file, text in _files(places):
        if redactor.mention.search(text):
            file.unlink(missing_ok=True)


def clear_project_files(dbt_folder: Path, work_folder: Path, redactor: Redactor) -> None:
    """dbt's logs and output, from Headrace's runs and from plain dbt commands."""
    redact_logs([*work_folder.glob("dbt*/**/*.log*"), dbt_folder / "logs"], redactor)
    outputs = [*work_folder.glob("dbt*/**/target"), *work_folder.glob("dbt*/**/parse-*")]
    delete_mentioning([*outputs, dbt_folder / "target"], redactor)
