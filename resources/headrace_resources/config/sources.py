"""The `sources` section: where a source's files lie, how they are typed and which copy wins."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from headrace_resources.config.base import Name, Names, Section, Texts, TimeZone, suggestion
from headrace_resources.config.live import LiveSettings, MongoSettings, PostgresSettings
from headrace_resources.config.patterns import compile_pattern

ColumnType = Literal["text", "integer", "decimal", "float", "boolean", "timestamp", "date", "json"]
# Stands for the country of a source that has none, in the lake and in the name of its raw table.
NO_COUNTRY = "all"
PLACEHOLDER_IDS = [
    *("null", "undefined", "none", "nan", "anonymous", "guest", "unknown"),
    *("[object Object]", "00000000-0000-0000-0000-000000000000"),
]
_NEEDED_TYPES = dict.fromkeys(["tombstone", "full_load", "truncate"], ("boolean",)) | {
    "position": ("text",),
    "add_up": ("decimal", "integer"),
}


def _written(value: object) -> object:
    """YAML reads some values as numbers, dates or booleans. Their column types them."""
    return value if isinstance(value, str | list | dict) else str(value).lower().replace("none", "")


def _regex(pattern: str) -> str:
    """Arrow runs it, with RE2."""
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    if re.search(r"\(\?<?[=!]|\\[1-9]", pattern):
        raise ValueError("look-around and back-references are not supported")
    return pattern


def _with_named_groups(pattern: str) -> str:
    if not 0 < len((compiled := re.compile(pattern)).groupindex) == compiled.groups:
        raise ValueError("it needs a group, and each group a name, as in (?P<id>[0-9]+)")
    return pattern


def _power_of_ten(scale: int) -> int:
    if scale not in [10**places for places in range(10)]:
        raise ValueError("use a power of ten, such as 100 for cents or 1000000 for micros")
    return scale


Scale = Annotated[int, AfterValidator(_power_of_ten)]
Written = Annotated[str, BeforeValidator(_written)]
Regex = Annotated[str, AfterValidator(_regex)]


class Column(Section):
    type: ColumnType = "text"
    # Dotted field paths; the first with a value wins. The column's own name if empty.
    fields: Texts = Field(default=[], alias="from")
    # A value of the wrong shape counts as missing instead of rejecting the row.
    lenient: bool = False
    lowercase: bool = False
    # Replaces whole values, such as {page_view: page}; "*" stands for any other.
    values: dict[Written, Written] = {}
    # Makes one value of several fields. Each part is a field, or fields of which the first with a value wins.
    join: list[Texts] = []
    # The column is missing in a row where one of these fields has one of its values; "*" stands for any.
    unless: dict[str, Texts] = {}
    # Likewise, it is missing where none of these has.
    when: dict[str, Texts] = {}
    # Of these fields it takes only what the regular expression's groups find.
    extract: dict[str, Annotated[Regex, AfterValidator(_with_named_groups)]] = {}
    # A constant, which unlike `default` obeys `when` and `unless`.
    value: Written | None = None
    # Other ways to fill it, tried in turn where it has no value yet. They have its type.
    otherwise: list["Column"] = []
    # Its value where no field gives one.
    default: Written | None = None
    # How many of the file's units make one, such as 100 for cents. It may go by currency; "*" is any other.
    scale: Scale | dict[str, Scale] = 1
    # The column that holds this amount's currency.
    currency: Name = "currency"
    # Where the first of these fields is a later day, the row covers several days, and is rejected.
    last_day: Texts = []
    # Its epochs count from 1970 on the clock of the source's `time_zone`, not of UTC.
    local_epochs: bool = False

    @model_validator(mode="after")
    def _is_scaled_money(self) -> Self:
        if self.scale != 1 and self.type != "decimal":
            raise ValueError("scale needs type decimal")
        return self

    @property
    def takes_values_as_they_are(self) -> bool:
        return self.default is None and not (
            self.values
            or self.join
            or self.unless
            or self.when
            or self.extract
            or self.otherwise
            or self.value
        )


class Source(Section):
    enabled: bool = True
    description: str = ""
    # `presets.py` has put their settings under the source's own, and has filled in `forms`.
    preset: str | list[str] | None = None
    # A file is read by the first of these whose regular expression `told_by` its first row holds, if any.
    forms: list["Source"] = []
    told_by: str | None = None
    # `<source>.<table>` in the team's dbt project. That table gets the current rows, and no `stg_` model.
    dbt_source: str | None = None
    shape: Literal["log", "changes", "snapshots"] = "log"
    columns: dict[Name, Column]
    key: Names = []
    # A row with no key is known by its content, less these columns. None makes the key required.
    hash_without: Names | None = None
    # Orders the versions of a record, before delivery order does.
    version: Name | None = None
    # A boolean column, in which a time is true. A winning version with it removes the record.
    tombstone: Name | None = None
    # A text column with the change's place in its database's log. It goes before `version`.
    position: Name | None = None
    # A boolean column. On one delivery day, rows with it come before the others.
    full_load: Name | None = None
    # A boolean column. A row with it is no record, and removes every record from before it.
    truncate: Name | None = None
    # Rows of one key in one file are parts. These columns are their sums, for each currency.
    add_up: Names = []
    # Text that stands for the value which the record's earlier version has in that column.
    unchanged: str | None = None
    # Each entry is a column, or columns of which one is enough.
    required: list[Names] = []
    # Columns that hold a user's id, and columns that hold a device's, for `headrace erase`.
    person: Names = []
    visitor: Names = []
    # In those columns these, in any case, mean no id. A key keeps them.
    placeholder_ids: Texts = PLACEHOLDER_IDS
    complete_when: Literal["marker", "one_file"] = "marker"
    on_delete: Literal["keep", "retract"] = "keep"

    mongodb: MongoSettings | None = None
    postgres: PostgresSettings | None = None
    pattern: Texts | None = None
    per_country: bool = True
    country: Name | None = None
    country_field: str | None = None

    time_zone: TimeZone = "UTC"
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    encoding: str | None = None
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    # The columns' names, in order, for a table that has no header row.
    header: Texts = []
    # The names of cells that only some of those tables have, in front of the others.
    optional_first: Texts = []
    # False if quotes are plain data. With `header`, a table that has a header row is still quoted.
    quotes: bool = True
    sheet: Written | None = None
    # False if no row is totals, whatever it is named.
    totals: bool = True
    # The record is the first of these fields that is an object, else the row. `$.field` is the row's own.
    within: Texts = []
    # A bad row whose JSON text holds this regular expression is no record, and is left out.
    skip: Regex | None = None
    # Likewise any row, good or bad.
    leave_out: Regex | None = None
    # If given, only rows in which one of these fields has one of its values are records.
    only_when: dict[str, Texts] = {}
    # Makes a row of each field whose name fits the regular expression, in a field of the given name.
    unpivot: dict[str, Annotated[Regex, AfterValidator(_with_named_groups)]] = {}
    # A file fails if the wrappers of its records differ in this field, which names their kind.
    same_in_file: str | None = None
    # Decodes Kafka Connect's decimals, dates and times.
    connect_types: bool = False

    @field_validator("pattern")
    @classmethod
    def _pattern_compiles(cls, patterns: list[str] | None) -> list[str] | None:
        for pattern in patterns or []:
            compile_pattern(pattern)
        return patterns

    @field_validator("encoding")
    @classmethod
    def _encoding_exists(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"'{encoding}' is not an encoding; use a name such as cp1252") from None
        return encoding

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        named: dict[str, Sequence[str | None]] = {
            "key": self.key,
            "hash_without": self.hash_without or [],
            "version": [self.version],
            "tombstone": [self.tombstone],
            "position": [self.position],
            "full_load": [self.full_load],
            "truncate": [self.truncate],
            "add_up": self.add_up,
            "currency": [spec.currency for spec in self.columns.values() if isinstance(spec.scale, dict)],
            "required": [name for group in self.required for name in group],
            "person": self.person,
            "visitor": self.visitor,
        }
        for setting, names in named.items():
            for name in names:
                if name is not None and name not in self.columns:
                    raise ValueError(
                        f"{setting} names '{name}', which is not in columns; "
                        + suggestion(name, list(self.columns))
                    )
        if not self.columns:
            raise ValueError("columns is empty; declare at least one")
        if "country" in self.columns:
            raise ValueError(
                "'country' is the column that Headrace adds; "
                "name yours differently, such as country_name: {from: country}"
            )
        if self.shape != "log" and not self.key:
            raise ValueError(f"a source of {self.shape} needs a key; name its identifying columns")
        for setting, types in _NEEDED_TYPES.items():
            for name in filter(None, named[setting]):
                if self.columns[name].type not in types:
                    raise ValueError(f"{setting} column '{name}' must have type {' or '.join(types)}")
        if set(self.add_up) & set(self.key):
            raise ValueError("add_up cannot name a column of the key")
        if self.hash_without is not None and [self.columns[name].type for name in self.key] != ["text"]:
            raise ValueError("hash_without needs a key of one text column")
        if self.country and self.country_field:
            raise ValueError("set country or country_field, not both")
        in_path = any("country" in compile_pattern(pattern).groupindex for pattern in self.pattern or [])
        if not self.per_country and (self.country or self.country_field or in_path):
            raise ValueError("with per_country: false, leave out country, country_field and {country}")
        return self

    def countries(self, configured: Iterable[str]) -> list[str]:
        """It has a raw table for each."""
        return list(configured) if self.per_country else [NO_COUNTRY]

    @property
    def presets(self) -> list[str]:
        return [self.preset] if isinstance(self.preset, str) else self.preset or []

    @property
    def live(self) -> LiveSettings | None:
        """The database that it mirrors, in place of reading landing."""
        return self.mongodb or self.postgres

    @property
    def has_parts(self) -> bool:
        """Whether it adds up a file's rows of one key. In a log those are copies or versions."""
        return bool(self.add_up) and self.shape != "log" and self.live is None

    @property
    def fails_whole(self) -> bool:
        """Whether a file of mostly bad rows is refused. A page of one bad change must not stop a stream."""
        return self.live is None

    @property
    def required_groups(self) -> list[list[str]]:
        """A row needs a value in one column of each group."""
        return [*([name] for name in self.key), *self.required]

    def placeholders_in(self, column: str) -> list[str]:
        """The texts, in lower case, that count as missing there."""
        holds_ids = column in (*self.person, *self.visitor) and column not in self.key
        return [text.lower() for text in self.placeholder_ids] if holds_ids else []

    @cached_property
    def parsing(self) -> dict[str, Any]:
        """The settings that decide what ingest makes of a file's bytes."""
        elsewhere = {"enabled", "description", "shape", "version", "complete_when", "on_delete", "mongodb"}
        elsewhere |= {
            "postgres",
            "pattern",
            "country",
            "unchanged",
            "dbt_source",
            "full_load",
            "add_up",
            "forms",
        }
        forms = {"forms": [form.parsing for form in self.forms]} if self.forms else {}
        return self.model_dump(exclude=elsewhere, exclude_defaults=True) | forms
