from headrace.doctor import examine


def findings(sandbox):
    return {finding.part: finding.problems for finding in examine(sandbox.project)}


def test_a_new_local_project_is_sound_and_no_probe_is_left(sandbox):
    assert findings(sandbox) == {"landing": [], "ledger": [], "lake": [], "warehouse": []}
    assert [entry.path for entry in sandbox.project.lake.list()] == ["_headrace.json"]


def test_one_broken_part_does_not_hide_another(sandbox):
    (sandbox.root / "landing").rmdir()
    (sandbox.root / "warehouse").write_text("not a database")
    sandbox.configure(warehouse={"path": "warehouse"})
    found = findings(sandbox)
    assert "does not exist; create or mount it" in found["landing"][0]
    assert "warehouse" in found["warehouse"][0]
    assert found["lake"] == []
