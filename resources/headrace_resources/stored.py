"""Typed values that Headrace keeps between runs: notes in the ledger, and marks in the warehouse.

Declare each once, as a constant, and read and write it only through that constant:

    UNMATCHED = Note("unmatched", list[str], default=list)
    EXPORT = Note("export:{}", ExportRecord, default=ExportRecord)

    UNMATCHED.write(ledger, ["a.csv"])
    EXPORT.of("buyers").read(ledger)

To change the name or the type of a released one, add a step to `migrations.py`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Generic, Self, TypeVar, cast

from pydantic import TypeAdapter

from headrace_resources.ledger import Ledger

T = TypeVar("T")
# The table `raw._marks`, or some rows for it: stored text by name.
MarkTexts = dict[str, str]
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class Note(Generic[T]):
    """A value in the ledger. Text is stored as it is, and any other type that pydantic knows as JSON."""

    name: str
    kind: type[T]
    default: Callable[[], T]

    def of(self, *subjects: object) -> Self:
        """One note of a family, whose name has `{}` for each subject."""
        return replace(self, name=self.name.format(*subjects))

    def _parsed(self, text: str) -> T:
        return cast(T, text if self.kind is str else _adapter(self.kind).validate_json(text))

    def _as_text(self, value: T) -> str:
        return str(value) if self.kind is str else _adapter(self.kind).dump_json(value).decode()

    def find(self, ledger: Ledger) -> T | None:
        """None if the note was never written."""
        text = ledger.note(self.name)
        return self._parsed(text) if text else None

    def read(self, ledger: Ledger) -> T:
        found = self.find(ledger)
        return self.default() if found is None else found

    def write(self, ledger: Ledger, value: T) -> None:
        ledger.set_note(self.name, self._as_text(value))

    def write_once(self, ledger: Ledger, value: T) -> T:
        """Writes the note unless it has a value, and returns the value that stands."""
        return self._parsed(ledger.first_note(self.name, self._as_text(value)))


@dataclass(frozen=True)
class Mark(Generic[T]):
    """A value in the warehouse. Marks are read all at once, and written along with what they describe.

    `parse` also gets the empty text, which stands for a mark that is missing or was cleared.
    """

    name: str
    parse: Callable[[str], T]
    as_text: Callable[[T], str] = str

    def of(self, subject: str) -> Self:
        """One mark of a family, whose name ends with a colon."""
        return replace(self, name=self.name + subject)

    def read(self, marks: Mapping[str, str]) -> T:
        return self.parse(marks.get(self.name, ""))

    def read_all(self, marks: Mapping[str, str]) -> dict[str, T]:
        """The family's marks by subject, the cleared ones too."""
        family = {name: text for name, text in marks.items() if name.startswith(self.name)}
        return {name.removeprefix(self.name): self.parse(text) for name, text in family.items()}

    def set_to(self, value: T) -> MarkTexts:
        return {self.name: self.as_text(value)}

    def cleared(self) -> MarkTexts:
        return {self.name: ""}
