"""Types any rows with the macros of `values.sql`, and says of each bad row what is wrong."""

from collections.abc import Mapping

from headrace_assets.lake.reading.columns import Layout, Rule, first_of, mapped
from headrace_assets.lake.reading.fields import pointer
from headrace_assets.lake.reading.styles import DATE_ORDER, STYLES, Style
from headrace_resources.duckdb_sql import literal, literals
from headrace_resources.warehouse.types import DUCKDB_TYPES

# The choice for each style; with None, only values that can be read one way are accepted.
Chosen = Mapping[Style, str | None]

_CASTS = {"integer": "as_integer({})", "float": "as_float({})", "boolean": "as_boolean({})"}
_EXPECTED = {
    "text": "text",
    "integer": "a whole number",
    "decimal": "a decimal number",
    "float": "a number",
    "boolean": "true or false",
    "timestamp": "a time",
    "date": "a date",
}


def _cells(layout: Layout, name: str) -> list[str]:
    """A lenient column tries each spelling; any other takes the first that has a value."""
    column = layout.columns[name]
    cells = [f"_cells[{place}]" for place in layout.places[name]]
    cells = cells if column.lenient or not cells else [first_of(cells)]
    if missing := layout.source.placeholders_in(name):
        cells = [
            f"if(list_contains({literals(missing)}, lower(({cell}).text)), null, {cell})" for cell in cells
        ]
    if column.lowercase or column.values:
        return [f"cell({mapped(f'({cell}).text', column)}, ({cell}).form)" for cell in cells]
    return cells


def _slots(layout: Layout, kind: str) -> list[tuple[str, str]]:
    """The column and cell behind each entry of `_<kind>_readings`."""
    return [(name, cell) for name in layout.named(kind) for cell in _cells(layout, name)]


def _readings(layout: Layout, kind: str) -> str:
    """The commonest spellings skip the macros. A fraction cannot, because it tells the file's style."""
    is_common, common, spelled = (
        r"regexp_full_match(given.text, '-?\d+')",
        "given.text",
        "number_readings(given)",
    )
    if STYLES[kind] is DATE_ORDER:
        zone = layout.source.time_zone if kind == "timestamp" else None
        # DuckDB's cast would ignore an offset.
        zoneless = " or given.text like '____-__-_____:__:__'" if zone in ("UTC", None) else ""
        is_common = f"given.text between '2000' and '2099' and (ends_with(given.text, 'Z'){zoneless})"
        common = "try_cast(given.text as timestamp)"
        spelled = f"time_readings(given, {literal(zone) if zone else 'null::varchar'})"
    cells = ", ".join(cell for _, cell in _slots(layout, kind))
    return f"""list_transform([{cells}], lambda given: case
        when given is null then null
        when {is_common} and {common} is not null then [{common}, {common}]
        else {spelled}
    end) as _{kind}_readings"""


def _has_fraction(layout: Layout, *kinds: str) -> str:
    places = [place for name in layout.named(*kinds) for place in layout.places[name]]
    return f"list_contains(list_select(_kinds, {places}), 'DOUBLE')" if places else "false"


def _read(layout: Layout) -> str:
    """The rows with their `_cells`, and both readings of each number and time."""
    # A double holds 15 digits exactly, so few amounts need quoting.
    document = rf"""case
        when {_has_fraction(layout, "text")} or case
            when {_has_fraction(layout, "decimal", "integer")}
                then regexp_matches(_document, ':\s*-?[\d.]{{16}}')
        end then with_numbers_quoted(_document)
        else _document
    end"""
    readings = [_readings(layout, kind) for kind in STYLES if layout.named(kind)]
    return f"""
        select {", ".join(["*", *readings])} from (
            select *, list_transform(
                list_zip(json_extract_string({document}, {layout.pointers}), _kinds),
                lambda found: json_cell(found[1], found[2])
            ) as _cells
            from (select *, json_type(_document, {layout.pointers}) as _kinds from ({layout.documents}))
        )"""


def evidence(layout: Layout, style: Style) -> str:
    """Selects, for each choice, whether some value can only be read that way."""
    lists = [f"_{kind}_readings" for kind in STYLES if STYLES[kind] is style and layout.named(kind)]
    pairs = f"select unnest({' || '.join(lists)}) as pair from ({_read(layout)})"
    return f"select sole_readings(pair) from ({pairs})"


def _pairs(layout: Layout, name: str) -> list[str]:
    kind = layout.columns[name].type
    return [f"_{kind}_readings[{at}]" for at, slot in enumerate(_slots(layout, kind), 1) if slot[0] == name]


def _value(layout: Layout, name: str, chosen: Chosen) -> str:
    kind = layout.columns[name].type
    if kind == "json":
        pointers = [literal(pointer(path)) for path in layout.spellings[name]]
        return first_of([f"as_json(json_extract(_document, {place}))" for place in pointers])
    if style := STYLES.get(kind):
        choice = chosen[style]
        pick = f"{{}}[{style.choices.index(choice) + 1}]" if choice else "only_reading({})"
        texts = [pick.format(pair) for pair in _pairs(layout, name)]
    else:
        texts = [f"if(({cell}).form = 'nested', null, ({cell}).text)" for cell in _cells(layout, name)]
    cast = _CASTS.get(kind, f"try_cast({{}} as {DUCKDB_TYPES[kind]})")
    return first_of([cast.format(text) for text in texts])


def _misfits(layout: Layout, name: str, chosen: Chosen) -> list[Rule]:
    column = layout.columns[name]
    if column.type == "json" or not layout.places[name]:
        return []
    text, cause = f"({_cells(layout, name)[0]}).text", f" is not {_EXPECTED[column.type]}"
    quoted, rules = f"'{name}: ' || shown({text})", []
    if (style := STYLES.get(column.type)) and chosen[style]:
        cause += f" with {style.setting} '{chosen[style]}'"
    elif style:
        is_ambiguous = f"is_ambiguous({_pairs(layout, name)[0]})"
        rules.append((is_ambiguous, f"{quoted} || {literal(' ' + style.complaint)}"))
    if not column.lenient:
        given = "true" if column.type == "text" else f"not means_missing({text})"
        is_misfit = f'case when "{name}" is null and {text} is not null then {given} end'
        rules.append((is_misfit, f"{quoted} || {literal(cause)}"))
    return rules


def _content_hash(layout: Layout, left_out: list[str]) -> str:
    document = "_raw"
    for path in (path for name in left_out for path in layout.spellings[name]):
        document = f"json_remove({document}, {literal(pointer(path))})"
    return f"md5(json_normalize({document}))"


def thorough(layout: Layout, chosen: Chosen) -> str:
    source = layout.source
    values = {name: _value(layout, name, chosen) for name in layout.columns}
    if source.hash_without is not None:
        [key] = source.key
        # A key of the wrong shape is a misfit, not a missing key.
        keyless = f"_reject is null and {first_of(_cells(layout, key))} is null"
        content = _content_hash(layout, [key, *source.hash_without])
        for group in source.required:
            if others := [values[name] for name in group if name not in source.hash_without]:
                whole = _content_hash(layout, [key, *(n for n in source.hash_without if n not in group)])
                content = f"if({first_of(others)} is null, {whole}, {content})"
        values[key] = f"if({keyless}, {content}, {values[key]})"
    rules = [rule for name in layout.columns for rule in _misfits(layout, name, chosen)] + layout.row_rules()
    cases = " ".join(f"when {condition} then {reason}" for condition, reason in rules)
    return layout.lake_rows(_read(layout), values, f"case when _reject is not null then _reject {cases} end")
