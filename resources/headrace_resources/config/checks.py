"""The `checks` section, which tunes the checks that compare a delivery day with the weeks before it."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from headrace_resources.config.base import Section, Texts, suggestion
from headrace_resources.config.sources import Source


def _switch(given: Any) -> Any:
    return {"enabled": given} if isinstance(given, bool) else given


class _Check(Section):
    enabled: bool = True
    # Each is `source` or `source/country`. For `filled`, either may end in `.column`.
    ignore: Texts = []

    def covers(self, source: str, country: str, column: str = "") -> bool:
        tables = {source, f"{source}/{country}"}
        return self.enabled and (tables | {f"{table}.{column}" for table in tables}).isdisjoint(self.ignore)


class VolumeCheck(_Check):
    # It is below 2, so that a day with half its rows fails although days vary.
    factor: float = Field(default=1.55, gt=1)


class FilledCheck(_Check):
    # The part of its usual share that a column may lose. One that most rows lack anyway may lose more.
    drop: float = Field(default=0.25, gt=0, lt=1)
    sparse_drop: float = Field(default=0.8, gt=0, lt=1)


class CheckSettings(Section):
    volume: Annotated[VolumeCheck, BeforeValidator(_switch)] = Field(default_factory=VolumeCheck)
    filled: Annotated[FilledCheck, BeforeValidator(_switch)] = Field(default_factory=FilledCheck)

    def mistakes(self, sources: Mapping[str, Source], countries: list[str]) -> Iterator[str]:
        for check, settings in ("volume", self.volume), ("filled", self.filled):
            for ignored in settings.ignore:
                table, _, column = ignored.partition(".")
                name, _, country = table.partition("/")
                place = f"checks.{check}.ignore"
                if name not in sources:
                    yield f"{place}: no source '{name}'; {suggestion(name, list(sources))}"
                elif country and country not in (known := sources[name].countries(countries)):
                    yield f"{place}: no country '{country}'; {suggestion(country, known)}"
                elif column and check == "volume":
                    yield f"{place}: '{ignored}' names a column; give a source, or source/country"
                elif column and column not in (columns := list(sources[name].columns)):
                    yield f"{place}: {name} has no column '{column}'; {suggestion(column, columns)}"
