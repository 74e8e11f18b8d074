"""What `verify` finds, what it blames, and where the rows that it shows go."""

import shutil
from datetime import date

import pytest

from headrace_assets.verification.comparing import verify
from headrace_assets.verification.differences import Cause
from headrace_assets.verification.sampling import verify_sample
from support.projects import Sandbox, view
from support.traces import files_holding

SCOPED = (
    "{{ exact(scope=['country', 'user_id'], trusted=true) }} "
    "select country, user_id, %s from {{ in_scope(ref('%s')) }}"
)
MODELS = {
    "ranked": SCOPED % ("rank() over (order by user_id) as place", "accounts"),
    "after_ranked": SCOPED % ("place + 1 as next_place", "ranked"),
    "stamped": "{{ config(materialized='exact') }} "
    "select user_id, now() as seen_at from {{ ref('accounts') }}",
    "after_stamped": "{{ config(materialized='exact') }} "
    "select user_id, seen_at as t from {{ ref('stamped') }}",
    "removed": "select 1 as one",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Four days of events, all delivered months later."""
    sandbox = Sandbox(tmp_path_factory.mktemp("built"), countries={"sg": "Asia/Singapore"})
    days = [view(f"visitor-{day}", f"2026-03-0{day}T10:00:00Z") for day in (1, 2, 3, 4)]
    sandbox.land("events/sg/2026-06-01/a.jsonl", *days)
    sandbox.land("transactions/sg/2026-06-01/t.jsonl", *({"id": f"t{n}", "amount": 5} for n in range(4)))
    sandbox.land("users/sg/2026-06-01/u.jsonl", {"_id": "bob"}, {"_id": "cy"})
    (folder := sandbox.root / "dbt/models/marts").mkdir(parents=True)
    for name, sql in MODELS.items():
        (folder / f"{name}.sql").write_text(sql)
    sandbox.update()
    shutil.copytree(sandbox.root / "data", sandbox.root.with_name("built-data"))
    return sandbox


@pytest.fixture
def shop(built):
    """In place, so that dbt's parse is reused."""
    shutil.rmtree(built.root / "data")
    shutil.copytree(built.root.with_name("built-data"), built.root / "data")
    return built


def test_each_difference_is_put_down_to_its_cause(shop, request):
    late = shop.land("users/sg/2026-06-02/u.jsonl", {"_id": "ann"})
    request.addfinalizer(late.unlink)
    shop.update()
    shop.project.warehouse.execute(
        ["update marts.sessions set page_views = 9 where visitor_id = 'visitor-1'"]
    )
    payment = {"event_id": "e", "payment_id": "p", "timestamp": "2026-03-02T10:06:00Z"}
    request.addfinalizer(shop.land("payment_events/sg/2026-06-02/p.jsonl", payment).unlink)
    shop.ingest()
    removed = shop.root / "dbt/models/marts/removed.sql"
    removed.unlink()
    request.addfinalizer(lambda: removed.write_text(MODELS["removed"]))

    assert {found.table: found.cause for found in verify(shop.project)} == {
        "marts.ranked": Cause.SCOPE,
        "marts.after_ranked": Cause.INHERITED,
        "marts.sessions": Cause.DAMAGE,
        "marts.removed": Cause.PENDING,
        "raw.payment_events_sg": Cause.PENDING,
        "staging.stg_payment_events": Cause.PENDING,
        "marts.payments": Cause.PENDING,
    }


def test_a_wrong_trusted_scope_fails_before_any_patch_and_columns_on_the_clock_are_left_out(shop):
    shop.project.warehouse.execute(["update marts.stamped set user_id = 'other' where user_id = 'cy'"])
    assert {(found.table, found.problem, found.cause) for found in verify(shop.project)} == {
        ("marts.ranked", "its next patch may be wrong", Cause.SCOPE),
        ("marts.stamped", "2 rows differ from a rebuild", Cause.UNSTABLE),
    }


def test_rows_reach_the_terminal_and_only_counts_reach_the_history(shop):
    shop.project.warehouse.execute(["update raw.users_sg set email = 'tampered@x.example' where id = 'cy'"])

    done = shop.cli("verify", status=1)

    assert "'tampered@x.example'" in done.stdout
    assert "`headrace rebuild` repairs them:\n  raw.users_sg: 2 rows differ" in done.stderr
    assert files_holding(shop.project.work_folder, "raw.users_sg: 2 rows differ")
    assert files_holding(shop.project.work_folder, "tampered@") == []


def test_samples_cover_the_days_of_events_and_the_keys_of_tables_with_no_day(shop):
    shop.project.warehouse.execute(
        [
            f"delete from marts.channel_daily where session_date = '{date(2026, 3, 4)}'",
            "update marts.sessions set landing_page = 'tampered' where visitor_id = 'visitor-1'",
            "update marts.transactions set amount = 6 where transaction_id = 't0'",
            "update marts.accounts set email = 'tampered' where user_id = 'cy'",
            "delete from raw.events_sg where anonymous_id = 'visitor-2'",
        ]
    )
    halves = [verify_sample(shop.project, 2, place) for place in (0, 0.99)]

    first, second = ({found.table for found in half} for half in halves)
    assert first - second >= {"marts.sessions", "marts.accounts", "staging.stg_events"}
    assert second - first >= {"marts.channel_daily", "marts.transactions"}
    assert "raw.events_sg" in first and "marts.payments" not in first | second
    assert "tampered" not in str(halves)


def test_samples_of_sound_tables_pass(shop):
    assert verify_sample(shop.project, 30) == []
