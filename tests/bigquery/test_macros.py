"""Each dispatched macro, and each rule made of them, gives the same values in ZetaSQL as in DuckDB."""

import hashlib
import re
import unicodedata
from functools import partial
from types import SimpleNamespace

import duckdb
import pytest
from dbt_common.clients.jinja import get_environment
from dbt_common.utils.jinja import get_dbt_macro_name

from headrace_assets.models.generated import generated_files
from headrace_assets.models.package import TEMPLATE
from headrace_assets.raw import bigquery_load, duckdb_load
from headrace_resources.warehouse.bigquery import sql as bigquery_sql
from support.bigquery_zetasql import evaluate
from support.projects import Sandbox


class _Returned(Exception):
    pass


def _return(value):
    raise _Returned(value)


def _call(macros, name, /, *arguments, **options):
    try:
        return macros[name](*arguments, **options)
    except _Returned as returned:
        return returned.args[0]


def _macros(dialect, sources):
    """Jinja that knows the macros, without the seconds that dbt takes to start."""
    environment, macros = get_environment(), {}
    adapter = SimpleNamespace(
        dispatch=lambda name, package: (
            environment.globals.get(f"{dialect}__{name}") or environment.globals[f"default__{name}"]
        ),
        quote=lambda name: f"`{name}`" if dialect == "bigquery" else f'"{name}"',
    )
    environment.globals.update(
        {"adapter": adapter, "return": _return, "zip": zip, "target": {"type": dialect}}
    )
    source = "\n".join(sources)
    names = re.findall(r"\{% macro (\w+)", source)
    environment.globals.update({name: partial(_call, macros, name) for name in names})
    environment.globals["built_in"] = {name: environment.globals[name] for name in names}
    module = environment.from_string(source).module
    macros.update({name: getattr(module, get_dbt_macro_name(name)) for name in names})
    return environment


@pytest.fixture(scope="module")
def on_both(tmp_path_factory):
    config = Sandbox(tmp_path_factory.mktemp("macros")).project.config
    sources = [text for name, text in generated_files(config).items() if name.startswith("macros/")]
    sources += [
        file.read_text()
        for folder in ("dialects", "rules")
        for file in (TEMPLATE / "macros" / folder).iterdir()
    ]
    sources.append((TEMPLATE / "macros/analytics/money.sql").read_text())
    duck, google = _macros("duckdb", sources), _macros("bigquery", sources)

    def run(template, **variables):
        in_duckdb = duckdb.sql(duck.from_string(template).render(variables)).fetchall()
        assert evaluate(google.from_string(template).render(variables)) == in_duckdb
        return in_duckdb

    return run


def over(on_both, expression, values, kind="text"):
    """The expression's value for each of `values`, which it knows as v."""
    rows = """
        {% for value in values %}{{ 'union all' if not loop.first }}
        select {{ loop.index }} as n,
            cast({{ 'null' if value is none else text(value) }} as {{ sql_type(kind) }}) as v
        {% endfor %}
    """
    found = on_both(f"select {expression} from ({rows}) order by n", values=values, kind=kind)
    return [value for (value,) in found]


AWKWARD = [
    "",
    "it's",
    'a "b"',
    "a\\",
    "\\n",
    "a\nb\r\tc",
    "`x`; --",
    "/* {{ y }} */",
    "ÀßİΣ😀",
    "\x01\x7f",
    "'''",
]


def test_text_stays_text(on_both):
    assert over(on_both, "v", AWKWARD) == AWKWARD
    texts = [*AWKWARD, "a\0b"]
    assert evaluate("select " + ", ".join(map(bigquery_sql.literal, texts))) == [tuple(texts)]


def test_casts(on_both):
    assert over(on_both, "v", ["9223372036854775807", "-1", "007"], "integer") == [2**63 - 1, -1, 7]
    assert over(on_both, "v", ["0.1", "1e300"], "float") == [0.1, 1e300]
    assert over(on_both, "v", ["true", "false", None], "boolean") == [True, False, None]
    assert over(on_both, "v", ['{"b": 1,  "a": 2}'], "json") == ['{"b": 1,  "a": 2}']
    assert over(on_both, "{{ to_micros('cast(v as timestamp)') }}", ["1970-01-02"], "date") == [
        86_400_000_000
    ]


def test_money_is_exact(on_both):
    step = "cast('0.000000001' as {{ sql_type('decimal') }})"
    amounts = ["0.1", "9999999999999999999999999999.999999998"]
    assert over(on_both, f"v + {step} > v and v + {step} - v = {step}", amounts, "decimal") == [True, True]


def test_a_gap_splits_only_past_thirty_minutes(on_both):
    gap = "{{ to_micros('v') }} - {{ to_micros(\"timestamp '2026-03-02 10:00:00.5'\") }}"
    times = ["2026-03-02 10:30:00.499999", "2026-03-02 10:30:00.5", "2026-03-02 10:30:00.500001"]
    assert over(on_both, gap + " > {{ settings().sessions.gap_micros }}", times, "timestamp") == [
        False,
        False,
        True,
    ]


def test_microseconds_and_seconds(on_both):
    times = ["0001-01-01 00:00:00", "1969-12-31 23:59:59.999999", "9999-12-31 23:59:59.999999", None]
    assert over(on_both, "{{ from_micros(to_micros('v')) }} = v", times, "timestamp") == [
        True,
        True,
        True,
        None,
    ]
    micros = [0, 999_999, 9_999_999, 10_000_000, 2**62 + 1]
    assert over(on_both, "{{ whole_seconds('v') }}", micros, "integer") == [
        value // 10**6 for value in micros
    ]


@pytest.mark.parametrize(
    ("zone", "midnight", "day"),
    [
        ("Asia/Singapore", "2026-03-01 16:00:00", "2026-03-02"),
        ("Asia/Kathmandu", "2026-03-01 18:15:00", "2026-03-02"),
        ("Australia/Sydney", "2026-04-04 13:00:00", "2026-04-05"),
        ("Australia/Sydney", "2026-04-05 14:00:00", "2026-04-06"),
        ("America/Sao_Paulo", "2018-11-04 03:00:00", "2018-11-04"),
    ],
)
def test_local_days_turn_at_local_midnight(on_both, zone, midnight, day):
    shifted = f"from_micros(to_micros(\"timestamp '{midnight}'\") ~ ' + v')"
    before, after = over(on_both, f"{{{{ date_in_zone({shifted}, '{zone}') }}}}", [-1, 0], "integer")
    assert (str(after), (after - before).days) == (day, 1)


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "America/Los_Angeles"])
def test_a_time_at_an_end_of_the_calendar_keeps_its_day(on_both, zone):
    times = ["0001-01-01 00:00:00", "9999-12-31 23:00:00", None]
    days = over(on_both, f"{{{{ date_in_zone('v', '{zone}') }}}}", times, "timestamp")
    assert list(map(str, days)) == ["0001-01-01", "9999-12-31", "None"]


def test_a_campaigns_name_has_one_spelling(on_both):
    names = dict.fromkeys(["Café Sale", " CAFE\u0301\xa0\tsale\n", "Caf%25C3%25A9%2520Sale"], "café sale")
    names |= dict.fromkeys(["NULL", " (not set) ", "\u200b", None]) | {"null sale": "null sale", "50%": "50%"}
    assert over(on_both, "{{ campaign_text('v') }}", list(names)) == list(names.values())


@pytest.mark.parametrize(
    ("amount", "rate", "expected"),
    [("1", "1.005", "1.01"), ("1e12", "0.0000393712345678", "39371234.57"), ("-0.1", "25400.05", "-2540.01")],
)
def test_a_float_rate_converts_as_its_decimal_digits_would(on_both, amount, rate, expected):
    rates = f"(select 'x' as code, cast('{rate}' as {{{{ sql_type('float') }}}}) as rate)"
    converted = f"{{{{ converted(as_decimal(text('{amount}')), 'code', 'rate', 'rate_remainder') }}}}"
    select = f"""
        with given as {rates}
        select {converted} = {{{{ as_decimal(text('{expected}')) }}}}
        from ({{{{ with_decimal_rate('given', ['code']) }}}}) as rates
    """
    assert on_both(select) == [(True,)]


def test_percent_decoding(on_both):
    decoded = {
        "a%20b": "a b",
        "%E2%82%ac": "€",
        "%2541": "%41",
        "é%C3%A9\n": "éé\n",
        "a+b": "a+b",
        "%00": "\0",
    }
    decoded |= {"%zz%41": "%zzA", "%%41": "%A", "%41%4": "A%4", "%41%": "A%", "%u00e9": "%u00e9"}
    decoded |= {bad: bad for bad in ["", "%", "100%", "%ff%41", "%E2%82", "%C0%80", "%ED%A0%80", None]}
    assert over(on_both, "{{ url_decoded('v') }}", list(decoded)) == list(decoded.values())


def test_hashes(on_both):
    expected = [hashlib.md5(text.encode()).hexdigest() for text in AWKWARD]
    assert over(on_both, "{{ md5_hex('v') }}", [*AWKWARD, None]) == [*expected, None]
    assert over(on_both, "{{ short_md5('v') }}", ["é"]) == [hashlib.md5("é".encode()).digest()[:12]]


@pytest.mark.parametrize("message_id", ["a", "é€ 7", "0" * 300])
def test_a_load_hashes_a_message_id_alike_on_both(message_id):
    expected = [(int(hashlib.md5(message_id.encode()).hexdigest()[:15], 16),)]
    row = f"from (select '{message_id}' as message_id)"
    assert evaluate(f"select {bigquery_load.HASHING} {row}") == expected
    assert duckdb.sql(f"select {duckdb_load.HASHING} {row}").fetchall() == expected


def test_patterns(on_both):
    texts = ["a.b", "axb", "a.", "x\na.b", "", None]
    assert over(on_both, r"{{ matches('v', '^a\\.') }}", texts) == [True, False, True, False, False, None]
    assert over(on_both, r"{{ captured('v', '^a\\.(.*)') }}", texts) == ["b", None, None, None, None, None]


def test_case_and_spaces(on_both):
    assert over(on_both, "{{ lowered('v') }}", ["İSTANBUL", "ΟΔΟΣ", "ẞÉ"]) == ["istanbul", "οδοσ", "ßé"]
    edges = [chr(code) for code in range(1, 0x3001) if chr(code).isspace()] + ["\u200b", "\ufeff"]
    trimmed = over(on_both, "{{ trimmed('v') }}", [f"{edge}a b{edge}" for edge in edges])
    assert trimmed == ["a b" if unicodedata.category(edge) == "Zs" else f"{edge}a b{edge}" for edge in edges]


def test_first_and_last_text_keep_nulls_and_empty_text(on_both):
    found = on_both("""
        select g, {{ first_text('v', 'n', 'ok') }}, {{ last_text('v', 'n', 'ok') }}
        from (
            select 1 as g, 9 as n, 'z' as v, true as ok union all select 1, 10, 'a', true
            union all select 1, 11, 'x', false union all select 2, 1, null, true
            union all select 2, 2, '', true
            union all select 3, 1, 'x', null
        ) group by g order by g
    """)
    assert found == [(1, "z", "a"), (2, None, ""), (3, None, None)]


def test_keys_match_with_nulls_equal(on_both):
    pairs = """
        with pairs as (
            select 1 as n, 'a' as x, cast(null as {{ sql_type('text') }}) as y union all select 2, 'a', 'null'
            union all select 3, 'a,b', 'c' union all select 4, 'a', 'b,c' union all select 5, 'A', null
        ),
        chosen as (select x as p, y as q from pairs where n in (1, 3))
    """
    test = "{{ has_key('pairs', ['x', 'y'], 'chosen', ['p', 'q']) }}"
    assert on_both(f"{pairs} select n from pairs where {test} order by n") == [(1,), (3,)]


def test_rules_on_urls_and_agents(on_both):
    urls = [
        "https://U:p@WWW.Ex.com:8/a/b?x=1&utm_source=%09Fa%C3%87e+#z",
        "//ex.com?utm_source=%zz",
        "no url",
        None,
    ]
    assert over(on_both, "{{ url_host('v') }}", urls) == ["www.ex.com", "ex.com", None, None]
    assert over(on_both, "{{ url_path('v') }}", urls) == ["/a/b", "/", "/", None]
    assert over(on_both, "{{ url_parameter('v', 'utm_source') }}", urls)[1:] == ["%zz", None, None]
    tagged = ["/?a=1&wbraid=x", "/#/a?msclkid=x", "/?gclid=&xgclid=1", None]
    assert over(on_both, "{{ click_id_in('v') }}", tagged) == ["wbraid", "msclkid", None, None]
    agents = ["Googlebot/2.1", "Mozilla/5.0 (iPad)", "Mozilla/5.0 (Android 9) Mobile"]
    assert over(on_both, "{{ is_crawler('v') }}", agents) == [True, False, False]
    assert over(on_both, "{{ device_of('v') }}", agents) == [None, "tablet", "mobile"]
    channel = "{{ channel_of('v', text('referral'), text(''), '(' ~ site_of('v') ~ ')') }}"
    assert over(on_both, channel, ["www.google.co.id", "t.co", "ex.com"]) == [
        "Organic Search",
        "Organic Social",
        "Referral",
    ]


def test_every_dispatched_macro_is_written_for_bigquery():
    dialects = TEMPLATE / "macros" / "dialects"
    dispatched = set(re.findall(r"dispatch\('(\w+)'", (dialects / "dispatch.sql").read_text()))
    written = "".join(file.read_text() for file in dialects.glob("bigquery_*.sql"))
    assert dispatched == set(re.findall(r"macro bigquery__(\w+)", written))
