import pytest

from headrace_assets import stages
from headrace_assets.lake.routing import UNDATED, Route, is_ignored
from headrace_resources.errors import UsageError

DAY = "2026-05-04"
SNAPSHOTS = {"users": {"shape": "snapshots"}}


def route(sandbox, path, **config):
    sandbox.configure(**config)
    return next(iter(stages.scanner(sandbox.project).router.routes(path)), None)


@pytest.mark.parametrize(
    ("path", "day"),
    [
        ("events/sg/2026-05-04/a.jsonl", DAY),
        ("events/SG/2026-05-04/a.jsonl", DAY),
        ("events/country=sg/dt=2026-05-04/a", DAY),
        ("events/sg/2026-05-04/hour=03/part-0.gz", DAY),
        ("events/sg/2026-05-04/a b+c%20[1] '日本'\n.json", DAY),
        ("events/sg/2026-05-04/a.tmp.gz", DAY),
        ("events/sg/1901-01-01/a", "1901-01-01"),
        ("events/sg/export.csv", UNDATED),
    ],
)
def test_the_standard_layout(sandbox, path, day):
    assert route(sandbox, path) == Route("events", "sg", day)


@pytest.mark.parametrize(
    "path",
    [
        "events/fr/2026-05-04/a",
        "events/sg/2026-02-30/a",
        "events/sg/yesterday/a",
        "events/2026-05-04/a",
        "clicks/sg/2026-05-04/a",
        "events/sg/2026-05-04/latin-\udce9",
        "readme.txt",
    ],
)
def test_other_files_match_nothing_and_are_not_ignored(sandbox, path):
    assert (route(sandbox, path), is_ignored(path)) == (None, False)


@pytest.mark.parametrize(
    "name", ["_SUCCESS", ".DS_Store", ".sync/a", "a.TMP", "a.part", "dummy-object.txt", "_temporary/0/a"]
)
def test_markers_are_ignored(sandbox, name):
    path = f"events/sg/{DAY}/{name}"
    assert (route(sandbox, path), is_ignored(path)) == (None, True)


def test_only_a_snapshots_own_marker_is_a_job(sandbox):
    assert route(sandbox, f"users/sg/{DAY}/_SUCCESS", sources=SNAPSHOTS) == Route("users", "sg", DAY)
    assert route(sandbox, f"users/sg/{DAY}/_temporary/0/_SUCCESS") is None
    assert route(sandbox, f"users/sg/{DAY}/.staging/_SUCCESS") is None


@pytest.mark.parametrize(
    ("source", "path", "country"),
    [
        ({"pattern": "segment", "country": "au"}, "segment-logs/xY7/1777852800000/17.8a.gz", "au"),
        ({"pattern": "segment", "country_field": "context.c"}, "segment-logs/xY7/1777852800000/1.gz", ""),
        ({"pattern": "firehose", "country": "sg"}, "events/2026/05/04/23/stream-1-2026-05-04-23-00", "sg"),
        ({"pattern": "hose/{country}/{yyyy}/{mm}/{dd}/**"}, "hose/AU/2026/05/04/01/a", "au"),
        ({"pattern": "in (new)/web_{country}_{day}.csv"}, "in (new)/web_au_2026-05-04.csv", "au"),
        ({"country": "au"}, "events/2026-05-04/a", "au"),
        ({"country_field": "shop"}, "events/dt=2026-05-04/a", ""),
    ],
)
def test_a_sources_own_layout(sandbox, source, path, country):
    assert route(sandbox, path, sources={"events": source}) == Route("events", country, DAY)


def test_firehose_sources_keep_to_their_own_prefix(sandbox):
    hose = {"pattern": "firehose", "country": "sg"}
    assert route(sandbox, "users/2026/05/04/00/a", sources={"events": hose, "users": hose}).source == "users"
    assert route(sandbox, "events/processing-failed/2026/05/04/00/a") is None


def test_a_single_country_need_not_be_in_the_path(sandbox):
    assert route(sandbox, f"events/{DAY}/a", countries={"no": "Europe/Oslo"}) == Route("events", "no", DAY)
    assert route(sandbox, "events/a.csv") == Route("events", "no", UNDATED)
    assert route(sandbox, f"events/se/{DAY}/a") is None


def test_a_disabled_source_matches_nothing(sandbox):
    assert route(sandbox, f"wallets/sg/{DAY}/a", sources={"wallets": False}) is None


@pytest.mark.parametrize(
    ("pattern", "advice"),
    [
        ("{country}/{date}/*", "unknown part {date}"),
        ("{country}/{day}/{day}", "a part appears twice"),
        ("{country}/{yyyy}/{mm}/*", "together"),
        ("segment", "set country or country_field"),
    ],
)
def test_a_wrong_pattern_says_how_to_fix_it(sandbox, pattern, advice):
    with pytest.raises(UsageError) as raised:
        route(sandbox, "a", sources={"events": {"pattern": pattern}})
    assert advice in str(raised.value)
