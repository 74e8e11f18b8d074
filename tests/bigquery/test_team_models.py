"""A team's project, with datasets of its own naming and exact models with no annotations."""

import pytest

from headrace_assets.verification.comparing import verify
from support import bigquery
from support.bigquery_zetasql import Analyzer
from support.projects import Sandbox
from support.random_selects import run_trial

SHAPES = {
    "looked_up": "select a.id, b.s, c.v from $stg_a as a inner join $stg_b as b on a.k = b.k "
    "left join $stg_c as c on b.j = c.j",
    "grouped": "select mod(k, 4) as part, count(*) as n, avg(v) as mean from $seen group by 1",
    "ranked": "select k, s, rank() over (partition by k order by v) as place from $repeated",
    "tested": "select id, k from $stg_a as a where not exists (select 1 from $stg_b as b where b.j = a.k)",
    "combined": "select k, v from $stg_a union all "
    "select a.k, l.v from $stg_b as a join $listed as l using (k)",
    "shares": "select id, v, sum(v) over () as total from $stg_a",
}


@pytest.fixture(scope="module")
def trial(emulator, tmp_path_factory):
    settings = bigquery.settings()
    sandbox = Sandbox(tmp_path_factory.mktemp("team"), warehouse=settings)
    sandbox.dataset = f"own{settings['dataset_prefix']}"
    naming = f"{{% macro generate_schema_name(custom, node) %}}{sandbox.dataset}{{% endmacro %}}"
    sandbox.write({"macros/naming.sql": naming})
    with emulator.recording() as sandbox.jobs:
        sandbox.wrong, sandbox.builds = run_trial(sandbox, seed=5, models=SHAPES, waves=2)
    return sandbox


def test_each_shape_is_patched_and_equals_its_select(trial):
    assert trial.wrong == {}
    assert trial.builds["PATCHED"] == 10 and trial.builds["RECOMPUTED"] == 2
    Analyzer().analyze(trial.jobs)


def test_a_rebuild_aside_writes_nothing_to_the_teams_dataset(trial, emulator):
    with emulator.recording() as jobs:
        assert verify(trial.project) == []
    naming_it = [
        sql for job in jobs if f"`{trial.dataset}`" in (sql := job.get("query", {}).get("query", ""))
    ]
    assert naming_it and all(sql.lstrip().startswith("select") for sql in naming_it)
