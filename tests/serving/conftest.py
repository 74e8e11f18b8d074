import pytest

from headrace_resources.destinations import segment as segment_module
from support import segment as mock
from support.postgres import postgres
from support.serving import Database, Marts


@pytest.fixture(scope="session")
def database():
    with postgres() as port:
        yield Database(port)


@pytest.fixture
def segment(monkeypatch):
    monkeypatch.setattr(segment_module, "_FIRST_WAIT_SECONDS", 0.001)
    with mock.segment() as running:
        yield running


@pytest.fixture
def marts(tmp_path):
    return Marts(tmp_path / "project")
