import fnmatch
import json
from collections import Counter, defaultdict
from datetime import date

import pytest

from headrace.demo.generator import LONGEST_DELAY_DAYS, SOURCES, Marketplace
from headrace_resources.config import Config
from headrace_resources.config.rules import SessionRules, TransactionRules


def contents(landing):
    return {
        str(file.relative_to(landing)): file.read_bytes() for file in landing.rglob("*") if file.is_file()
    }


def lines(landing, source="*"):
    return [line for file in landing.glob(f"{source}/**/*.jsonl") for line in file.read_text().splitlines()]


@pytest.fixture(scope="module")
def market():
    return Marketplace(events_per_day=30_000)


@pytest.fixture(scope="module")
def landing(market, tmp_path_factory):
    """One delivery of a marketplace that has been open for long."""
    folder = tmp_path_factory.mktemp("landing")
    market.deliver(folder, 100)
    return folder


@pytest.fixture(scope="module")
def events(landing):
    return [json.loads(line) for line in lines(landing, "events")]


def test_a_day_has_every_source_in_every_default_country(landing):
    countries = Config.model_fields["countries"].default
    assert set(contents(landing)) == {
        f"{source}/{country}/2025-12-10/{source}.jsonl" for source in SOURCES[:-1] for country in countries
    } | {"exchange_rates/2025-12-10/exchange_rates.jsonl"}


def test_the_seed_alone_decides_the_bytes(tmp_path):
    for name, seed in ("first", 1), ("again", 1), ("other", 2):
        Marketplace(2000, seed).deliver(tmp_path / name, 7)
    assert contents(tmp_path / "first") == contents(tmp_path / "again") != contents(tmp_path / "other")


def test_several_days_in_one_delivery_hold_the_same_rows(tmp_path):
    market = Marketplace(2000)
    counts = Counter()
    for day in range(4):
        counts += market.deliver(tmp_path / "daily", day)
    assert market.deliver(tmp_path / "together", 3, since=0) == counts
    assert Counter(lines(tmp_path / "together")) == Counter(lines(tmp_path / "daily"))
    assert counts.total() == len(lines(tmp_path / "daily"))


def test_events_have_the_size_and_flaws_that_the_benchmarks_state(market, landing, events):
    def day(event, field):
        return date.fromisoformat(event[field][:10])

    late = sum((day(event, "receivedAt") - day(event, "timestamp")).days > 1 for event in events)
    assert len(events) == pytest.approx(market.events_per_day, rel=0.05)
    assert sum(map(len, lines(landing, "events"))) / len(events) == pytest.approx(600, rel=0.05)
    assert late / len(events) == pytest.approx(0.03, rel=0.25)


def test_one_event_in_a_hundred_comes_twice(tmp_path):
    Marketplace(40_000, open_days=1).deliver(tmp_path, 9, since=0, sources=["events"])
    ids = [json.loads(line)["messageId"] for line in lines(tmp_path)]
    assert 1 - len(set(ids)) / len(ids) == pytest.approx(0.01, rel=0.35)


def test_events_exercise_the_default_rules(events):
    rules = SessionRules()
    names = {event["event"] for event in events}
    pages = {event["context"]["page"]["path"] for event in events if event["type"] == "page"}
    assert all(names & set(wanted) for wanted in rules.activities.values())
    for patterns in rules.page_types.values():
        assert any(fnmatch.filter(pages, pattern) for pattern in patterns), patterns
    users = defaultdict(set)
    for event in events:
        users[event["anonymousId"]].add(event["userId"])
    assert any(None in seen and len(seen) == 2 for seen in users.values())


def test_every_transaction_is_named_by_an_event_and_closes_in_the_end(tmp_path):
    Marketplace(20_000, open_days=1).deliver(tmp_path, LONGEST_DELAY_DAYS, since=0)
    rows = [json.loads(line) for line in lines(tmp_path, "transactions")]
    properties = [json.loads(line)["properties"] for line in lines(tmp_path, "events")]
    rules = TransactionRules()
    closed = [row for row in rows if row["status"] in rules.purchased + rules.closed]
    assert {row["id"] for row in closed} == {row["id"] for row in rows}
    assert {row["id"] for row in rows} == {named["order_id"] for named in properties if named}
    assert {row["kind"] for row in rows} == set(rules.kinds)
    assert max(row["updated_at"] for row in closed) > "2025-12"
