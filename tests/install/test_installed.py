"""Headrace as a user gets it: installed outside the checkout, from a git URL and from a wheel."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.documents import CHECKOUT, code_blocks
from support.projects import Sandbox, view

UV = str(Path(sys.executable).with_name("uv"))


def succeed(*command, **options):
    done = subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, timeout=1200, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed") / "venv"
    succeed(UV, "venv", "--python", sys.executable, folder)
    return folder


def install(venv, requirement):
    options = [
        "--compile-bytecode",
        "--reinstall-package",
        "headrace",
        "--constraint",
        CHECKOUT / "constraints.txt",
    ]
    succeed(UV, "pip", "install", "--python", venv / "bin/python", *options, requirement)
    return os.environ | {"PATH": f"{venv / 'bin'}{os.pathsep}{os.defpath}"}


@pytest.fixture
def from_a_wheel(venv, tmp_path):
    succeed(UV, "build", "--out-dir", tmp_path / "dist", CHECKOUT)
    return install(venv, next(tmp_path.glob("dist/*.whl")))


def test_the_demo_runs_from_a_git_url(venv, tmp_path):
    environment = install(venv, f"headrace @ git+file://{CHECKOUT}")
    assert "Verified" in succeed("headrace", "demo", cwd=tmp_path, env=environment)


def test_the_own_data_page_works_word_for_word_from_a_wheel(from_a_wheel, tmp_path):
    script = "".join(code_blocks("docs/own-data.md", "sh"))
    printed = succeed("bash", "-euc", script, cwd=tmp_path, env=from_a_wheel)
    assert printed.endswith(code_blocks("docs/own-data.md", "text")[0])


THEIR_CODE = """
import dagster as dg

@dg.asset(partitions_def=dg.MonthlyPartitionsDefinition("2026-01-01"), deps=[["marts", "sessions"]])
def invoices() -> None: ...

defs = dg.Definitions(assets=[invoices], executor=dg.multiprocess_executor, resources={"project": "theirs"})
"""


def test_the_component_runs_its_main_job_in_a_fresh_dg_project(venv, from_a_wheel, tmp_path):
    succeed(
        UV,
        "pip",
        "install",
        "--python",
        venv / "bin/python",
        "-c",
        CHECKOUT / "constraints.txt",
        "dagster-dg-cli",
        "create-dagster",
    )
    environment = from_a_wheel | {"VIRTUAL_ENV": str(venv), "DG_CLI_CONFIG": str(tmp_path / "user.toml")}
    environment["DAGSTER_DG_UPDATE_CHECK_ENABLED"] = "0"
    (tmp_path / "user.toml").write_text("[cli.telemetry]\nenabled = false\n")
    succeed("create-dagster", "project", "theirs", "--no-uv-sync", cwd=tmp_path, env=environment)
    root, defs = tmp_path / "theirs", tmp_path / "theirs/src/theirs/defs"
    environment |= {"PYTHONPATH": str(root / "src")}
    succeed("headrace", "init", "shop", cwd=root, env=environment)
    (defs / "headrace").mkdir()
    (defs / "headrace/defs.yaml").write_text(code_blocks("docs/own-code.md", "yaml")[0])
    (defs / "billing.py").write_text(THEIR_CODE)
    (defs / "visits.py").write_text(code_blocks("docs/own-code.md", "python")[0])
    shop = Sandbox(root / "shop")
    shop.land("events/sg/2026-03-02/a.jsonl", view("ann", "10:00"))

    assert "headrace.component.Headrace" in succeed(
        "dg", "list", "components", "--json", cwd=root, env=environment
    )
    succeed("bash", "-euc", code_blocks("docs/own-code.md", "sh")[0], cwd=root, env=environment)
    assert shop.rows("select visitor_id from marts.sessions") == [("ann",)]
    succeed("dg", "launch", "--assets", "visits", cwd=root, env=environment)
