"""The names that a source reads, which match a file's whatever their case or spelling."""

from collections.abc import Iterable
from itertools import combinations

from headrace_resources.config.sources import Column, Source
from headrace_resources.field_names import normal

# The keys that lead to a value, from the top of a record.
FieldPath = tuple[str, ...]
COUNTRY = "_country"
# As a path's first key: the whole row, outside of the source's `within`.
TOP = "$"
# GA4 puts the value of a key in one of these.
SLOTS = ("string_value", "int_value", "float_value", "double_value")


def path_of(field: str) -> FieldPath:
    return tuple(field.split("."))


def _keys(fields: Iterable[str], *, first: bool = False, last: bool = False) -> set[str]:
    """One key may stand for several, as context_page_url does."""
    return {
        normal(".".join(path[start:end]))
        for path in map(path_of, fields)
        for start, end in combinations(range(len(path) + 1), 2)
        if not (first and start > 0) and not (last and end < len(path))
    }


class Fields:
    def __init__(self, source: Source) -> None:
        self.source, self.columns = source, dict(source.columns)
        if source.country_field:
            self.columns[COUNTRY] = Column.model_validate({"from": source.country_field, "lowercase": True})
        self.wanted = {
            name: column.fields or ([] if column.join else [name]) for name, column in self.columns.items()
        }
        self.as_written = {field for fields in self.wanted.values() for field in fields}
        parts = [field for column in self.columns.values() for part in column.join for field in part]
        conditions = [field for column in self.columns.values() for field in column.unless | column.when]
        conditions += filter(None, [source.same_in_file])
        every = [*self.as_written, *parts, *conditions, *source.within]
        self._top, self._read = _keys(every, first=True), _keys([*every, *SLOTS])
        self._read |= {"key", "value", "t", "base64", "subtype"}

        def ending(*kinds: str) -> list[str]:
            return [f for name, spec in self.columns.items() if spec.type in kinds for f in self.wanted[name]]

        # Under these keys a number is wanted as it was written, and under the others an object is.
        self.verbatim = _keys([*ending("text", "json"), *parts, *conditions], last=True)
        searched = (field for column in self.columns.values() for field in column.extract)
        self.as_json = _keys([*ending("json"), *searched], last=True)
        keys = source.key if source.hash_without is None else []
        self.identifying = _keys((field for name in keys for field in self.wanted[name]), last=True)

    def is_declared(self, header: str) -> bool:
        return normal(header) in self._top

    def is_read(self, key: str) -> bool:
        """Whether it may lead to a column's value, at any depth."""
        return normal(key) in self._read or key.startswith("$")
