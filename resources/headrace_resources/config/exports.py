"""The `exports` section. A `${VARIABLE}` in it stays as it is written until the export is sent."""

import re
from itertools import combinations
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from headrace_resources.config.base import Name, Section, Texts, suggestion

AudienceField = Literal["email", "phone", "first_name", "last_name", "country", "zip", "city", "state"]
_TEXTS = re.compile(r"'[^']*'")
_BEYOND_THE_ROW = re.compile(
    r"\b(select|current_\w+|get_current_\w+|localtime\w*)\b|\(\s*from\b"
    r"|\b(now|today|age|ago|transaction_timestamp|random|rand)\s*\(",
    re.IGNORECASE,
)


class PostgresSettings(Section):
    type: Literal["postgres"]
    url: str = Field(repr=False)
    table: str = Field(pattern=r"^[^.]+(\.[^.]+)?$")


class FilesSettings(Section):
    type: Literal["files"]
    path: str
    format: Literal["parquet", "csv", "google_audience", "meta_audience"] = "parquet"
    # For an audience: the column of each field, where it has another name.
    fields: dict[AudienceField, str] = Field(default={})
    # For csv. A spreadsheet would run text such as =A1 as a formula.
    escape_formulas: bool = True


class SegmentSettings(Section):
    type: Literal["segment"]
    write_key: str = Field(repr=False)
    user_id: str = "user_id"
    endpoint: str = Field(default="https://api.segment.io", pattern=r"^(https?://|\$\{)")
    # Segment queues what a whole workspace sends beyond 1,000 a second, its live events too.
    events_per_second: int = Field(default=200, gt=0)


class PythonSettings(Section):
    type: Literal["python"]
    # A subclass of Destination, as module:Class. The project's folder is on the path.
    class_name: str = Field(alias="class", pattern=r"^[\w.]+:\w+$")
    options: dict[str, Any] = Field(default={}, repr=False)


DestinationSettings = PostgresSettings | FilesSettings | SegmentSettings | PythonSettings


def _typed(given: Any) -> Any:
    """Pydantic's own message would print the settings, and a password with them."""
    types = ["postgres", "files", "segment", "python"]
    kind = given.get("type") if isinstance(given, dict) else getattr(given, "type", None)
    if kind not in types:
        raise ValueError(f"give the destination's `type`; {suggestion(str(kind), types)}")
    return given


class Export(Section):
    model: str
    to: Annotated[DestinationSettings, Field(discriminator="type"), BeforeValidator(_typed)]
    where: str | None = None
    columns: Texts | None = Field(default=None, min_length=1)
    key: Texts | None = Field(default=None, min_length=1)
    # `with_export_environments` makes the default `prod` in a project that has one.
    environment: Literal["dev", "staging", "prod"] = "dev"

    @model_validator(mode="after")
    def _names_each_column_once(self) -> Self:
        for setting, names in {"columns": self.columns or [], "key": self.key or []}.items():
            if len(set(names)) < len(names):
                raise ValueError(f"{setting} names a column twice")
        return self

    @property
    def looks_beyond_the_row(self) -> bool:
        """If `where` reads the clock or another table, a row can come or go with no change of its own."""
        return bool(_BEYOND_THE_ROW.search(_TEXTS.sub("''", self.where or "")))


def _postgres_table(settings: PostgresSettings) -> tuple[str, ...]:
    """The server, database, schema and table, whoever logs in."""
    url = urlsplit(settings.url.replace("[", "").replace("]", ""))
    server = url.netloc.rpartition("@")[2].lower().removesuffix(":5432").replace("localhost", "127.0.0.1")
    schema, _, table = settings.table.rpartition(".")
    return server or url.query, url.path, schema or "public", table


def share_a_destination(first: Export, second: Export) -> bool:
    """Whether one would overwrite or delete what the other sends. A file is named after its export."""
    ours, theirs = first.to, second.to
    if ours.type == "postgres" and theirs.type == "postgres":
        return _postgres_table(ours) == _postgres_table(theirs)
    if ours.type == "segment" and theirs.type == "segment" and ours.write_key == theirs.write_key:
        if first.columns is None or second.columns is None:
            return True
        return bool(set(first.columns) & set(second.columns) - {ours.user_id, theirs.user_id})
    return False


def sharing_advice(first: str, second: str, export: Export) -> str:
    part = "table" if export.to.type == "postgres" else "traits, in `columns`"
    return f"{first} and {second} would delete each other's rows in one destination; give each its own {part}"


def _with_separate_destinations(exports: dict[str, Export]) -> dict[str, Export]:
    for (name, export), (other_name, other) in combinations(exports.items(), 2):
        # A variable may have another value in another environment.
        if export.environment == other.environment and share_a_destination(export, other):
            raise ValueError(sharing_advice(name, other_name, export))
    return exports


Exports = Annotated[
    dict[Name, Export],
    BeforeValidator(lambda given: given or {}),
    AfterValidator(_with_separate_destinations),
]


def with_export_environments(given: dict[str, Any]) -> dict[str, Any]:
    """headrace.yaml with each export's default `environment`, so that no branch writes to production."""
    exports, environments = given.get("exports"), given.get("environments")
    if not (isinstance(exports, dict) and isinstance(environments, dict) and "prod" in environments):
        return given
    filled = {
        name: {"environment": "prod"} | export if isinstance(export, dict) else export
        for name, export in exports.items()
    }
    return given | {"exports": filled}
