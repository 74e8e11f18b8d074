"""A smoke test on real BigQuery, which is billed. It runs only if BIGQUERY_LIVE_PROJECT names a project."""

import os
from datetime import timedelta
from random import Random

import pytest

from headrace_assets.verification.comparing import verify
from support import bigquery
from support.bigquery_comparison import assert_same, contents
from support.histories import SNAPSHOT_SOURCES, SOURCES, History
from support.reference_intake import Intake

PROJECT = os.environ.get("BIGQUERY_LIVE_PROJECT")


@pytest.mark.skipif(not PROJECT, reason="set BIGQUERY_LIVE_PROJECT to run on real BigQuery")
def test_two_waves_equal_duckdb_and_a_rebuild(sandbox, monkeypatch):
    # The suite hides Google's own variables from every test.
    if credentials := os.environ.get("BIGQUERY_LIVE_CREDENTIALS"):
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", credentials)
    settings = bigquery.settings(project=PROJECT, maximum_bytes_billed="1GB")
    sandbox.configure(sources=SNAPSHOT_SOURCES, warehouse=settings)
    warehouse = sandbox.project.warehouse
    history = History(Random(1), [timedelta(minutes=30)], "sg", SOURCES, sandbox, Intake())
    try:
        for _ in range(2):
            history.next_batch(sandbox.project, lambda path: False)
            sandbox.configure(warehouse={"type": "duckdb"})
            sandbox.update()
            expected = contents(sandbox)
            sandbox.configure(warehouse=settings)
            sandbox.update()
            assert_same(contents(sandbox), expected)
        assert verify(sandbox.project) == []
        assert warehouse.problems() == []
    finally:
        warehouse.drop()
