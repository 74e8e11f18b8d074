"""A project's `defs/` folder."""

import sys

import pytest
from dagster import AssetKey, Definitions

from headrace.jobs import pipeline_definitions
from headrace.own_code import broken_files, with_own_code
from headrace_assets.models.graph import Graph

ASSET = "import dagster as dg\n\n@dg.asset(deps=[['raw', 'events', 'sg']])\ndef {name}(): ...\n"


@pytest.fixture
def load(sandbox, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def load(**files):
        for name, text in files.items():
            (sandbox.root / "defs").mkdir(exist_ok=True)
            (sandbox.root / f"defs/{name}.py").write_text(text)
        definitions = with_own_code(pipeline_definitions(sandbox.project, Graph()), sandbox.root)
        Definitions.validate_loadable(definitions)
        return definitions.get_repository_def()

    yield load
    for name in [name for name in sys.modules if name.partition(".")[0] == "defs"]:
        del sys.modules[name]


def test_files_may_import_each_other_and_bring_resources(load):
    repository = load(
        a_job="from dagster import *\nfrom defs.b_asset import first\nj = define_asset_job('mine', [first])",
        b_asset=ASSET.format(name="first"),
        c_needs="import dagster as dg\n@dg.asset\ndef second(crm: dg.ResourceParam[str]): ...",
        d_gives="import dagster as dg\ndefs = dg.Definitions(resources={'crm': 'x'})",
    )
    assert broken_files(repository) == {}
    assert repository.has_job("mine") and repository.asset_graph.has(AssetKey("second"))
    assert repository.get_sensor_def("automation").default_status.name == "RUNNING"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("import no_such_module", "defs/bad.py, line 1: ModuleNotFoundError"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("import dagster as dg\n@dg.asset(key=['lake', 'events'])\ndef twin(): ...", "Duplicate asset key"),
        ("import dagster as dg\n@dg.asset\ndef lost(crm: dg.ResourceParam[str]): ...", "crm"),
    ],
)
def test_a_mistake_shows_on_its_file_and_stops_nothing_else(load, text, error):
    repository = load(bad=text, good=ASSET.format(name="good"))
    [(key, said)] = broken_files(repository).items()
    assert key.path == ["defs", "bad"] and error in said
    assert repository.has_job("update") and repository.asset_graph.has(AssetKey("good"))
