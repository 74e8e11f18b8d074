"""The `exports` section. A `${VARIABLE}` in it stays as it is written until the export is sent."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from headrace_resources.config.base import Section, Texts, suggestion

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
