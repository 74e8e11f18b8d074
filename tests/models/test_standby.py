import socket
import threading

import pytest

from headrace_assets import stages
from headrace_resources.dbt.process import STANDBY, DbtProcess
from headrace_resources.dbt.standby import Standby
from support.projects import only


@pytest.fixture
def standby(sandbox, tmp_path_factory, monkeypatch):
    """It has parsed the project, and answers one run."""
    sandbox.configure(sources=only())
    write_model(sandbox, 1)
    address = str(tmp_path_factory.mktemp("socket") / "dbt")
    monkeypatch.setenv(STANDBY, address)
    standby = Standby(lambda: stages.dbt_project(sandbox.project))
    with monkeypatch.context() as its_own:
        its_own.delenv(STANDBY)
        standby.prepare()

    def answer():
        with listener, listener.accept()[0] as run:
            standby.answer(run)

    listener = socket.create_server(address, family=socket.AF_UNIX)
    threading.Thread(target=answer, daemon=True).start()
    yield standby
    standby.close()


def write_model(sandbox, number):
    (folder := sandbox.root / "dbt/models").mkdir(parents=True, exist_ok=True)
    (folder / "own.sql").write_text(f"select {number} as number")


def test_a_run_builds_with_the_worker_that_stood_by(sandbox, standby, monkeypatch):
    with monkeypatch.context() as no_other:
        no_other.setattr("subprocess.Popen", None)
        sandbox.update()
    assert sandbox.rows("from marts.own") == [(1,)]


def test_a_worker_with_an_old_parse_is_not_used(sandbox, standby):
    write_model(sandbox, 2)
    sandbox.update()
    assert sandbox.rows("from marts.own") == [(2,)]


def test_the_worker_ends_with_the_run_that_took_it(sandbox, standby):
    worker = standby._ready._child
    DbtProcess(stages.dbt_project(sandbox.project)).close()
    assert worker.wait(60) == 1


def test_a_worker_that_died_while_it_waited_is_replaced(sandbox, standby, monkeypatch):
    standby._ready._child.kill()
    standby._ready._child.wait()
    with monkeypatch.context() as its_own:
        its_own.delenv(STANDBY)
        standby.prepare()
    with monkeypatch.context() as no_other:
        no_other.setattr("subprocess.Popen", None)
        sandbox.update()
    assert sandbox.rows("from marts.own") == [(1,)]
