"""A lake, a ledger or a warehouse is put back from an older backup. These tests build no models."""

import shutil
import subprocess
import sys

import pytest

from headrace_assets.recovery import plan_recovery, recover
from headrace_resources.lake_stamps import RestoredError
from support.backups import LAKE, LEDGER, WAREHOUSE, backup
from support.projects import Sandbox, only, retract

USERS = "select id, status from raw.users_sg order by 1, 2"


def land(sandbox, name, **statuses):
    rows = ({"_id": user, "status": status} for user, status in statuses.items())
    return sandbox.land(f"users/sg/2026-05-01/{name}.jsonl", *rows)


def recovered(sandbox):
    plan = plan_recovery(sandbox.project)
    recover(sandbox.project, plan)
    sandbox.load()
    return plan


def users_in_lake(sandbox):
    files = f"read_parquet('{sandbox.root}/data/dev/lake/users/**/*.parquet')"
    return {user for (user,) in sandbox.rows(f"select id from {files}")}


@pytest.fixture
def shop(tmp_path):
    sandbox = Sandbox(tmp_path / "shop", countries={"sg": "Asia/Singapore"}, sources=only("users"))
    sandbox.first = land(sandbox, "first", ann="active", bob="active")
    sandbox.load()
    sandbox.restore = backup(sandbox.root, LAKE, LEDGER, WAREHOUSE)
    return sandbox


def test_the_ledgers_one_file_is_whole_also_after_a_kill(shop, tmp_path):
    land(shop, "second", cy="active")
    script = "import os, sys; from support.projects import *; ingest(p := Project.find()); os._exit(0)"
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path[:0] = {sys.path}; {script}"], cwd=shop.root, check=True
    )
    copy = Sandbox(tmp_path / "copy", **shop.config)
    shutil.copytree(shop.root / "data/dev/lake", copy.root / "data/dev/lake")
    shutil.copy(shop.root / "data/dev/ledger.sqlite", copy.root / "data/dev")
    copy.load()
    assert copy.rows(USERS) == [("ann", "active"), ("bob", "active"), ("cy", "active")]


@pytest.mark.parametrize("older", [LEDGER, LAKE])
def test_no_restore_of_one_part_brings_an_erased_person_back(shop, older):
    shop.first.unlink()
    shop.erase("ann")
    shop.load()
    shop.restore(older)
    with pytest.raises(RestoredError, match=f"the {older.partition('.')[0]} .* is older than"):
        shop.load()
    assert recovered(shop).lost == []
    land(shop, "again", ann="active", cy="active")
    shop.load()
    assert shop.rows(USERS) == [("bob", "active"), ("cy", "active")]
    assert users_in_lake(shop) == {"bob", "cy"}


def test_an_erasure_that_no_load_has_followed_counts_too(shop):
    shop.erase("ann")
    shop.restore(LEDGER)
    with pytest.raises(RestoredError):
        shop.load()
    recovered(shop)
    assert shop.rows(USERS) == [("bob", "active")]


@pytest.mark.parametrize("is_loaded", [True, False])
def test_an_older_ledger_loses_no_file_that_has_left_landing(shop, is_loaded):
    second = land(shop, "second", cy="active")
    if is_loaded:
        land(shop, "first", ann="banned", bob="active")
    shop.load() if is_loaded else shop.ingest()
    second.unlink()
    shop.first.unlink()
    shop.restore(LEDGER)
    with pytest.raises(RestoredError, match=r"ledger .* is older than the lake"):
        shop.load()
    recovered(shop)
    assert shop.rows(USERS) == [
        ("ann", "banned" if is_loaded else "active"),
        ("bob", "active"),
        ("cy", "active"),
    ]


def test_a_retraction_alone_makes_an_older_ledger_known(shop):
    retract(shop.project, "users/sg/2026-05-01/first.jsonl")
    shop.load()
    shop.restore(LEDGER)
    with pytest.raises(RestoredError):
        shop.load()


def test_an_older_lake_is_filled_from_landing_and_the_rest_is_named(shop):
    land(shop, "kept", cy="active")
    gone = land(shop, "gone", dee="active")
    shop.load()
    gone.unlink()
    shop.restore(LAKE)
    refused = shop.cli("recover", status=1, stdin=subprocess.DEVNULL)
    assert (
        "LOST, since neither the lake nor landing has them (1):\n  users/sg/2026-05-01/gone" in refused.stdout
    )
    assert "is older than the ledger" in shop.cli("run", status=1).stderr
    shop.cli("recover", "--yes")
    shop.load()
    assert shop.rows(USERS) == [("ann", "active"), ("bob", "active"), ("cy", "active")]


def test_a_warehouse_that_is_newer_than_both_loses_no_row_unasked(shop):
    land(shop, "second", cy="active")
    shop.load()
    shop.restore(LAKE, LEDGER)
    with pytest.raises(RestoredError, match=r"warehouse .* is newer than the lake and the ledger"):
        shop.load()
    assert recovered(shop).may_undo_erasures
    assert len(shop.rows(USERS)) == 3


def test_an_older_warehouse_catches_up_by_itself(shop):
    land(shop, "second", cy="active")
    shop.erase("ann")
    shop.load()
    shop.restore(WAREHOUSE)
    shop.load()
    assert shop.rows(USERS) == [("bob", "active"), ("cy", "active")]
