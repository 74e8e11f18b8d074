"""`headrace status`, through one project's faults and their repair."""

import json
from datetime import UTC, datetime, timedelta

from typer.testing import CliRunner

from headrace.cli import app
from headrace.cli._output import markdown_text
from support.projects import NO_ANALYTICS, Sandbox, only


def status(sandbox, format="json"):
    done = CliRunner().invoke(app, ["status", "--project", str(sandbox.root), "--format", format])
    if format != "json":
        return done.stdout
    problems = json.loads(done.stdout)["problems"]
    assert done.exit_code == bool(problems)
    return {(problem["kind"], problem["asset"]): problem["message"] for problem in problems}


def land_day(sandbox, country, age, rows=200, name="a", **fields):
    day = datetime.now(UTC).date() - timedelta(days=age)
    users = ({"_id": f"{day}{name}{n}", "status": "active"} | fields for n in range(rows))
    sandbox.land(f"users/{country}/{day}/{name}.jsonl", *users)
    return day


def test_status_follows_faults_and_their_repair(tmp_path):
    shop = Sandbox(tmp_path, sources=only("users"), marts=NO_ANALYTICS)
    assert status(shop) == {} and "No data has been loaded yet." in status(shop, "table")
    for age in range(30):
        land_day(shop, "sg", age)
        land_day(shop, "au", age)
    halved, emptied = land_day(shop, "sg", 2, rows=100), land_day(shop, "au", 3, status="")
    land_day(shop, "sg", 0, rows=60)
    bad = shop.land(
        f"users/sg/{halved + timedelta(days=2)}/bad.jsonl", *[{"_id": "x"}] * 15, *["{broken"] * 10
    )
    assert set(status(shop)) == {("waiting", "raw/users/sg"), ("waiting", "raw/users/au")}
    mine = shop.root / "dbt/models/marts/mine.sql"
    mine.parent.mkdir(parents=True, exist_ok=True)
    mine.write_text("select cast(status as date) as day from {{ ref('stg_users') }}")

    said = shop.cli("run", status=1).stdout

    found = status(shop)
    assert set(found) == {
        *[("volume", "raw/users/sg"), ("filled", "raw/users/au"), ("rejects", "raw/users/sg")],
        *[("model", "marts/mine"), ("behind", "")],
    }
    assert found["volume", "raw/users/sg"] == f"{halved} has 100 rows; about 200 are usual on a {halved:%A}."
    assert (
        found["filled", "raw/users/au"]
        == f"status is filled in 0.0% of the rows of {emptied}; 100.0% is usual."
    )
    assert found["volume", "raw/users/sg"] in said and found["filled", "raw/users/au"] in said
    assert "active" not in str(found)
    assert "| `volume` | `raw/users/sg` |" in status(shop, "markdown")
    shop.configure(checks={"volume": {"ignore": "users/sg"}, "filled": {"ignore": "users.status"}})
    assert not {"volume", "filled"} & {kind for kind, _ in status(shop)}

    shop.configure(checks={})
    land_day(shop, "sg", 2, rows=100, name="late")
    land_day(shop, "au", 3)
    bad.write_text('{"_id": "x"}\n')
    mine.unlink()
    shop.cli("run")
    assert status(shop) == {}
    assert status(shop, "table").startswith("Every table is up to date")


def test_text_stays_text_in_markdown():
    assert markdown_text("@team [a](b) <i>\n# x") == "`@team [a](b) <i> # x`"
    assert markdown_text("a`` | b \\| c") == "``` a`` \\| b \\ \\| c ```"
