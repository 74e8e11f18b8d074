import re
import subprocess
from datetime import UTC, datetime

import pytest

from headrace.demo.folder import prepare
from headrace_assets.raw.freshness import table_freshness
from headrace_resources.errors import UsageError
from headrace_resources.project import Project
from support.documents import code_blocks
from support.projects import HEADRACE

DAYS = {"2025-09-01"}


def write(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_the_demo_tells_its_story_in_a_folder_that_it_used_before(tmp_path, monkeypatch):
    prepare(tmp_path / "demo", DAYS)
    write(tmp_path / "demo/data/dev/warehouse.duckdb", "left by a killed demo")
    write(tmp_path / "demo/landing/events/sg/2025-09-01/events.part")
    with monkeypatch.context() as shell:
        shell.setenv("HEADRACE_LANDING", str(tmp_path / "real landing"))
        shell.setenv("DAGSTER_HOME", str(tmp_path / "real instance"))
        done = subprocess.run([HEADRACE, "demo"], cwd=tmp_path, capture_output=True, text=True, timeout=1500)

    assert done.returncode == 0, done.stdout + done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["demo"]
    rates = dict(re.findall(r"(Email|Display)\W.*?([\d.]+)%", done.stdout))
    assert float(rates["Email"]) > float(rates["Display"])
    events_before, events_after = re.search(r"event_count\W+(\d+)\W+(\d+)", done.stdout).groups()
    assert int(events_before) < int(events_after)
    assert re.search(r"purchases\W+0\W+1\W", done.stdout)
    assert "every table equals a full rebuild" in done.stdout
    warehouse = (project := Project.find(tmp_path / "demo")).warehouse
    assert warehouse.query("select count(*) from raw.rejects").rows == [(0,)]
    [(countries, days, last)] = warehouse.query(
        "select count(distinct country), count(distinct session_date), max(session_date) from marts.sessions"
    ).rows
    assert countries == 9 and days >= 21 and (datetime.now(UTC).date() - last).days <= 2
    assert not any(table.is_stale for table in table_freshness(project.config, project.ledger))

    answers = [warehouse.query(sql).rows for sql in code_blocks("docs/weekly-questions.md", "sql")]
    assert len(answers) == 8 and all(cell is not None for rows in answers for row in rows for cell in row)
    returns, (leak, *others), customers = answers[2], answers[3], answers[6]
    assert (returns[0][0], returns[-1][0]) == ("google", "adnetwork") and returns[0][-1] > 1 > returns[-1][-1]
    assert leak[0] == "id" and leak[1] < others[0][1] * 0.7
    assert any(devices > 1 for _, _, devices, *_ in customers)


def test_a_second_demo_clears_its_own_data_and_keeps_the_users_models(tmp_path):
    prepare(tmp_path, DAYS)
    landed = write(tmp_path / "landing/events/sg/2025-09-01/events.jsonl")
    model = write(tmp_path / "dbt/models/marts/mine.sql")
    prepare(tmp_path, DAYS)
    assert (landed.exists(), model.read_text()) == (False, "mine")


@pytest.mark.parametrize(
    ("was_demo", "name"),
    [
        (False, "notes.txt"),
        (False, "headrace.yaml"),
        (True, "headrace.yaml"),
        (True, "landing/events/sg/2025-09-01/mine.jsonl"),
        (True, "landing/events/sg/2026-01-01/events.jsonl"),
    ],
)
def test_a_folder_with_the_users_own_work_is_refused(tmp_path, was_demo, name):
    if was_demo:
        prepare(tmp_path, DAYS)
    file = write(tmp_path / name)
    with pytest.raises(UsageError, match="name a new folder"):
        prepare(tmp_path, DAYS)
    assert file.read_text() == "mine"


def test_a_file_in_place_of_the_folder_is_refused(tmp_path):
    with pytest.raises(UsageError, match="name a new folder"):
        prepare(write(tmp_path / "demo"), DAYS)
