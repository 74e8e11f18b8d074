"""Finds the records of a collection or table that the tables would get wrong.

A *misfit* is a record whose latest version was rejected, so that an earlier one stands, or none.
*Lookalikes* are records whose ids differ in the database and give one key, such as 1 and "1".

Neither is found by reading all history each time. A misfit needs only the pages from its own on. Lookalikes
need ids in two *forms*, where an id's form is its JSON with the key cut out, as `#`, `"#"` and `"# "`.
"""

import json
import re
import tempfile
from typing import Any, NamedTuple

import duckdb

from headrace_assets.extract.feeds import Audit
from headrace_assets.extract.pages import Page
from headrace_resources.config.live import DELETED
from headrace_resources.config.sources import Source
from headrace_resources.digests import digest
from headrace_resources.duckdb_sql import literal, quote
from headrace_resources.ledger import Version
from headrace_resources.stores import Store

# `page` is a place in the list of pages. Ids and keys are hashed, so no value can spill to disk.
_VERSIONS = """
create table versions (page int, line bigint, id ubigint, key ubigint, fault text, is_deleted boolean);
create view latest as
    from versions qualify row_number() over (partition by id order by page desc, line desc) = 1
"""
_MISFITS = """
select count(*) over (), page, line, fault from latest
where fault is not null and not is_deleted
order by page, line limit 1
"""
_LOOKALIKES = """
select count(*) over (), list((page, line) order by page, line)[:2] as places from latest
where fault is null and not is_deleted
group by key having count(*) > 1
order by places limit 1
"""
# The only record left under a key, where a lookalike's deletion came after it.
_HIDDEN = """
with alone as (
    select key, max(page) as page, max(line) as line from latest
    where fault is null and not is_deleted
    group by key having count(*) = 1
)
select alone.page, list(distinct alone.line) from alone
join versions on versions.key = alone.key and versions.fault is null
    and (versions.page, versions.line) > (alone.page, alone.line)
group by alone.page
"""


class AuditedPage(NamedTuple):
    number: int
    path: str
    version: Version


def _id_as_json(field: str) -> str:
    """A row that is too long is kept cut short, and is then no JSON."""
    pointer = "/" + field.replace("~", "~0").replace("/", "~1")
    pattern = re.escape(json.dumps(field, ensure_ascii=False)) + r':(\{[^}]*\}|"[^"]*"|[^,}]*)'
    parsed = f"try(json_extract(_raw, {literal(pointer)}))::text"
    return f"coalesce({parsed}, regexp_extract(_raw, {literal(pattern)}, 1))"


def _key_as_text(column: str, kind: str) -> str:
    """As JSON would have it, so that it can be found in the id."""
    text = f"{quote(column)}::text"
    if kind == "timestamp":
        return f"replace({text}, ' ', 'T')"
    return f"rtrim(rtrim({text}, '0'), '.')" if kind == "decimal" else text


def _form(id_json: str, key: str) -> str:
    """MongoDB's binary ids have one key for each value of a subtype, though it is spelled otherwise."""
    binary = f"""regexp_replace({id_json}, '"base64":"[^"]*"', '')"""
    return f"""if({id_json} ^@ '{{"$binary"', {binary}, replace({id_json}, {key}, chr(1)))"""


class PageAuditor:
    def __init__(self, lake: Store, source: Source, key_fields: tuple[str, ...]) -> None:
        self._lake = lake
        ids = [f"id_{place}" for place in range(len(key_fields))]
        keys = [f"key_{place}" for place in range(len(key_fields))]
        named = [
            f"{_id_as_json(field)} as {id_name}, "
            f"{_key_as_text(column, source.columns[column].type)} as {key_name}"
            for field, column, id_name, key_name in zip(key_fields, source.key, ids, keys, strict=True)
        ]
        # A rejected record's own `deleted` field does not reach the tables, so it does not count.
        is_gone = f"""contains(_raw, '"{DELETED}":true')"""
        is_deleted = f"if(_reject is null, coalesce({quote(str(source.tombstone))}, false), {is_gone})"
        # Keys of different kinds are never equal, so ObjectIds beside names need no search.
        self._rows = f"""
            select
                _line, _raw, _reject, is_deleted,
                hash([{", ".join(ids)}]) as id, hash([{", ".join(keys)}]) as key,
                concat_ws(',', {", ".join(map(_form, ids, keys))}) as form,
                case
                    when regexp_full_match(key_0, '[-0-9.]{{1,23}}') then 'number'
                    when regexp_full_match(key_0, '[0-9a-f]{{24}}') then 'ObjectId'
                    else 'text'
                end as kind
            from (select _line, _raw, _reject, {is_deleted} as is_deleted, {", ".join(named)} from page)
        """

    def _over(self, page: AuditedPage, sql: str) -> list[tuple[Any, ...]]:
        """Runs a statement in which the page's rows are `rows`."""
        # DuckDB would read globs and Hive parts into the real name.
        with self._lake.local_copy(page.version.key) as path, path.open("rb") as file:
            tables = f"with page as (from read_parquet('/dev/fd/{file.fileno()}')), rows as ({self._rows})"
            return self._database.execute(f"{tables} {sql}").fetchall()

    def _forms(self, known: dict[str, str | None], pages: list[AuditedPage]) -> dict[str, str | None]:
        forms = dict(known)
        for page in pages:
            select = "select kind, min(form), max(form) from rows where _reject is null group by kind"
            for kind, least, greatest in self._over(page, select):
                form = digest(least)
                forms[kind] = form if least == greatest and forms.get(kind, form) == form else None
        return forms

    def _gather(self, pages: list[AuditedPage], mixed_kinds: list[str]) -> None:
        """Fills `versions` with the rejects, their later versions, and all records of the mixed kinds."""
        self._database.execute(_VERSIONS)
        is_mixed = f"kind in ({', '.join(map(literal, ['', *mixed_kinds]))})"
        for place, page in enumerate(pages):
            # A reason is "<column>: <value> ...", and only the column is kept.
            self._over(
                page,
                f"""insert into versions
                select {place}, _line, id, key, split_part(_reject, ':', 1), is_deleted from rows
                where {is_mixed} or id in (
                    select id from rows where _reject is not null
                    union all select id from versions where fault is not null
                )""",
            )

    def _judge(self, pages: list[AuditedPage]) -> tuple[dict[str, Any], Page]:
        found: dict[str, Any] = {}
        for count, place, line, fault in self._database.execute(_MISFITS).fetchall():
            found["first_misfit"] = pages[place].number
            found["misfits"] = (
                f"records that do not fit the columns: {count:,}. Any earlier version of them stays in the "
                f"tables. The first fails at {fault}; see it with: select * from raw.rejects "
                f"where path = '{pages[place].path}' and line = {line}"
            )
        for count, places in self._database.execute(_LOOKALIKES).fetchall():
            rows = " or ".join(f"_path = '{pages[place].path}' and _line = {line}" for place, line in places)
            found["lookalikes"] = (
                f'keys that stand for several ids, as 1 does for 1 and "1": {count:,}. The tables have only '
                f"one record for each. The first two are in the source's raw table, where {rows}"
            )
        hidden = [
            f"{row}\n".encode()
            for place, lines in self._database.execute(_HIDDEN).fetchall()
            for (row,) in self._over(pages[place], f"select _raw from page where _line in {lines}")
        ]
        return found, hidden

    def audit(self, pages: list[AuditedPage], last: Audit, settings: str) -> tuple[Audit, Page]:
        """Also returns the records that a lookalike's deletion hides. `pages` are in delivery order."""
        first_page = pages[0].number if pages else None
        if (last.settings, last.first_page) != (settings, first_page):
            last = Audit()
        new = [page for page in pages if page.number >= last.next_page]
        with tempfile.TemporaryDirectory() as spill:
            # One /dev/fd name stands for many files in turn, so none may be cached.
            config: Any = {"temp_directory": spill, "enable_external_file_cache": False}
            with duckdb.connect(config=config) as self._database:
                self._database.execute("set enable_progress_bar = false")
                forms = self._forms(last.forms, new)
                mixed_kinds = [kind for kind, form in forms.items() if form is None]
                starts = [page.number for page in new if any(page.version.rejected.values())]
                starts += [0] if mixed_kinds else [] if last.first_misfit is None else [last.first_misfit]
                searched = [page for page in pages if starts and page.number >= min(starts)]
                self._gather(searched, mixed_kinds)
                found, hidden = self._judge(searched)
        return Audit(settings=settings, first_page=first_page, forms=forms, **found), hidden
