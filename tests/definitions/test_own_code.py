"""A project's `defs/` folder."""

import sys

import pytest
from dagster import AssetKey, Definitions

from headrace.jobs import pipeline_definitions
from headrace.own_code import broken_files, with_own_code
from headrace.own_imports import import_from
from headrace_assets.models.graph import Graph

ASSET = "import dagster as dg\n\n@dg.asset(deps=[['raw', 'events', 'sg']])\ndef {name}(): ...\n"


@pytest.fixture
def load(sandbox, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))

    def load(**files):
        for name, text in files.items():
            (sandbox.root / "defs").mkdir(exist_ok=True)
            (sandbox.root / f"defs/{name}.py").write_text(text)
        definitions = with_own_code(pipeline_definitions(sandbox.project, Graph()), sandbox.project)
        Definitions.validate_loadable(definitions)
        return definitions.get_repository_def()

    yield load
    import_from(sandbox.root, {})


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


@pytest.mark.parametrize("mistake", ["def broken(:", "RENAMED = 'kept'"])
def test_a_mistake_takes_no_asset_out_of_the_graph_so_a_backfill_can_go_on(load, mistake):
    uses = "import dagster as dg\nfrom defs.names import NAME\n@dg.asset(name=NAME)\ndef a(): return __file__"
    load(names="NAME = 'kept'", uses=uses, never_loaded="1 / 0")
    for _ in range(3):  # Dagster loads the definitions more than once in a process.
        repository = load(names=mistake)
        assert AssetKey(["defs", "uses"]) in broken_files(repository)
        assert repository.assets_defs_by_key[AssetKey("kept")]().endswith("project/defs/uses.py")
    repository = load(names="NAME = 'mended'")
    assert list(broken_files(repository)) == [AssetKey(["defs", "never_loaded"])]
    assert repository.asset_graph.has(AssetKey("mended")) and not repository.asset_graph.has(AssetKey("kept"))
