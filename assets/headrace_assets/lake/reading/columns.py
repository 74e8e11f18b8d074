"""Where each column's values lie in a file's rows, which rows are bad, and the shape of a lake row."""

from collections.abc import Mapping

from headrace_assets.lake.reading.delivery import Delivery
from headrace_assets.lake.reading.fields import COUNTRY, Fields, pointer
from headrace_assets.lake.reading.people import is_erased
from headrace_assets.lake.reading.records import Records
from headrace_assets.lake.reading.survey import Survey
from headrace_resources.config.sources import Column
from headrace_resources.duckdb_sql import literal, literals
from headrace_resources.warehouse.types import DUCKDB_TYPES

# SQL for when a row is bad, and SQL for the reason.
Rule = tuple[str, str]


def first_of(options: list[str]) -> str:
    return f"coalesce({', '.join(options)})" if len(options) > 1 else next(iter(options), "null")


def mapped(text: str, column: Column) -> str:
    text = f"lower({text})" if column.lowercase else text
    if not column.values:
        return text
    cases = " ".join(
        f"when {literal(old.lower() if column.lowercase else old)} then {literal(new)}"
        for old, new in column.values.items()
    )
    return f"nullif(case {text} {cases} else {text} end, '')"


class Layout:
    """One file's rows, seen through its source's columns."""

    def __init__(self, delivery: Delivery, fields: Fields, records: Records, survey: Survey) -> None:
        self._delivery, self.source, self.columns = delivery, delivery.source, fields.columns
        self.spellings = survey.spellings
        self.documents = f"select *, {survey.document} as _document from ({records.sql})"
        # All values are extracted in one parse, as a list. A column's are at its `places`, from 1.
        paths = list(dict.fromkeys(path for paths in self.spellings.values() for path in paths))
        self.pointers = literals(map(pointer, paths or [("",)]))
        places = {path: place for place, path in enumerate(paths, 1)}
        self.places = {name: [places[path] for path in found] for name, found in self.spellings.items()}

    def named(self, *kinds: str) -> list[str]:
        """The columns of these types that the file has."""
        return [name for name, column in self.columns.items() if column.type in kinds and self.places[name]]

    def row_rules(self) -> list[Rule]:
        source, rules = self.source, []
        if source.country_field:
            field = literal(f"{source.country_field}: ")
            known = ", ".join(map(literal, self._delivery.config.countries))
            rules += [
                (f"{COUNTRY} is null", f"{field} || 'missing'"),
                (f"{COUNTRY} not in ({known})", f"{field} || shown({COUNTRY}) || ' is not in countries'"),
            ]
        for group in source.required_groups:
            missing = " and ".join(f'"{name}" is null' for name in group)
            rules.append((missing, literal(f"{' or '.join(group)}: missing")))
        if self._delivery.route.source == "events":
            time = 'coalesce("timestamp", original_timestamp)'
            reason = f"'timestamp: ''' || {time} || ''' is before 2000, and there is no received_at'"
            rules.append((f"received_at is null and {time} < timestamp '2000-01-01'", reason))
        return rules

    def lake_rows(self, rows: str, values: Mapping[str, str], reject: str) -> str:
        """`values` is SQL on `rows` for each column, and `reject` is SQL on the columns."""
        delivery, source = self._delivery, self.source
        country = literal(delivery.route.country)
        if source.country_field:
            country = f"if(list_contains({literals(delivery.config.countries)}, {COUNTRY}), {COUNTRY}, null)"
        typed = (f'({values[name]})::{DUCKDB_TYPES[self.columns[name].type]} as "{name}"' for name in values)
        lake = f"""
            select {", ".join(f'"{name}"' for name in source.columns)}, {country} as _country,
                {literal(delivery.path)} as _path, date '{delivery.route.day}' as _delivered_on,
                _line, _raw, ({reject})::varchar as _reject
            from (select *, {", ".join(typed)} from ({rows}))"""
        if delivery.erased:
            return f"from ({lake}) where not {is_erased(source.person, source.visitor)}"
        return lake
