"""Whatever happens to files, settings and models, the tables equal the reference and a rebuild.

HISTORY_SEED=N tries other histories. `make soak` tries many, and kills the runs.
"""

import os
from dataclasses import dataclass

import pytest

from headrace_assets.verification.comparing import verify
from support.histories import SOURCES
from support.tallies import compare
from support.trials import CHANGES, Trial

SEED = os.environ.get("HISTORY_SEED", "1")


@dataclass
class Wave:
    changes: str = ""
    sources: tuple = SOURCES
    # Through Dagster's asset job, and not by calling the stages.
    by_command: bool = False


ACROSS_DAYS = {"split_at_midnight": False, "split_on_campaign": False, "gap_minutes": 720}
SCENARIOS = {
    "default rules": (
        {},
        [Wave(), Wave(by_command=True), Wave(sources=("transactions", "wallets")), Wave("erase_someone")],
    ),
    "sessions across days": (
        ACROSS_DAYS | {"attribution": "last_non_direct"},
        [Wave(), Wave(), Wave("erase_someone", sources=("events",))],
    ),
    "settings and models that change": (
        {},
        [
            Wave("add_models change_deletion change_rules"),
            Wave("change_patterns switch_sources change_countries edit_models", by_command=True),
            Wave("change_patterns switch_sources change_columns rename_models"),
            Wave("change_countries remove_model", by_command=True),
        ],
    ),
}


def test_every_kind_of_change_is_in_a_scenario():
    made = {change for _, waves in SCENARIOS.values() for wave in waves for change in wave.changes.split()}
    assert made >= set(CHANGES)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_tables_equal_the_reference_after_every_wave_and_a_rebuild_at_the_end(sandbox, scenario):
    trial = Trial(sandbox, f"{SEED} {scenario}", histories=2)
    trial.rules, waves = SCENARIOS[scenario]

    for number, wave in enumerate(waves, 1):
        trial.change(*wave.changes.split())
        trial.land(wave.sources)
        assert trial.run_command() if wave.by_command else sandbox.update()
        expected = trial.expected()
        if report := compare(sandbox.project.warehouse, expected).report:
            steps = [step for history in trial.histories for step in history.steps]
            pytest.fail(
                "\n".join([*steps, f"after wave {number} of seed {SEED}, in {sandbox.root}:", *report])
            )

    assert all(expected.values()), "a table was never put to the test"
    assert not verify(sandbox.project)
