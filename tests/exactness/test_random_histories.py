"""Whatever happens in landing, and however it is batched, the tables equal the reference and a rebuild.

HISTORY_SEED=N tries other histories.
"""

import os
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from random import Random

import pytest

from headrace_assets.verification.comparing import verify
from support.histories import SNAPSHOT_SOURCES, SOURCES, History
from support.reference import expected_tables
from support.reference_intake import Intake

SEED = os.environ.get("HISTORY_SEED", "1")


@dataclass
class Batch:
    # Sections of headrace.yaml that are set before it.
    settings: dict = field(default_factory=dict)
    sources: tuple = SOURCES
    after_erasure: bool = False


NO_SPLITS = {"split_at_midnight": False, "split_on_campaign": False}
SCENARIOS = {
    "default rules": [
        Batch(),
        Batch(),
        Batch(),
        Batch(sources=("transactions", "wallets")),
        Batch(after_erasure=True),
    ],
    "sessions across days": [
        Batch({"sessions": NO_SPLITS | {"gap_minutes": 720, "attribution": "last_non_direct"}}),
        Batch(),
        Batch(sources=("events",), after_erasure=True),
        Batch(),
    ],
    "rules that change": [
        Batch(
            {
                "sessions": {"split_at_midnight": False, "gap_minutes": 10.5},
                "sources": SNAPSHOT_SOURCES | {"payment_events": {"on_delete": "retract"}},
            }
        ),
        Batch(),
        Batch(
            {
                "sessions": {"split_on_campaign": False, "attribution": "last_non_direct"},
                "countries": {"sg": "Europe/Berlin", "au": "Australia/Sydney"},
            }
        ),
        Batch(),
    ],
}


def tally(rows):
    return Counter(tuple(round(cell, 9) if isinstance(cell, float) else cell for cell in row) for row in rows)


def stored(sandbox, table, columns):
    selected = ", ".join(columns)
    if table == "marts.sessions":
        selected = selected.replace("session_id", "if(visitor_id like 'keyless%', null, session_id)")
    where = f"where source not in {tuple(SNAPSHOT_SOURCES)}" if table == "raw.rejects" else ""
    return tally(sandbox.rows(f"select {selected} from {table} {where}"))


def nearest(columns, row, others):
    """How the most alike of the other rows differs."""
    comparisons = [zip(columns, row, other, strict=True) for other in others]
    wrong = [{name: got for name, want, got in cells if want != got} for cells in comparisons]
    return min(wrong, key=len, default="no row")


def differences(sandbox, intake):
    for table, rows in expected_tables(intake, sandbox.project.config).items():
        columns = list(rows[0]) if rows else ["country"]
        expected = tally([row[column] for column in columns] for row in rows)
        found = stored(sandbox, table, columns)
        missing, stray = list(expected - found), list(found - expected)
        if missing or stray:
            yield f"{table}: of {len(rows)} rows, {len(missing)} are missing and {len(stray)} stray"
        for row in missing[:3]:
            yield f"  found {nearest(columns, row, stray)} in place of {shown(columns, row)}"
        for row in [] if missing else stray[:3]:
            yield f"  stray {shown(columns, row)}"


def shown(columns, row):
    return " ".join(f"{name}={cell}" for name, cell in zip(columns, row, strict=True))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_tables_equal_the_reference_after_every_batch_and_a_rebuild_at_the_end(sandbox, scenario):
    batches = SCENARIOS[scenario]
    sandbox.configure(**{"sources": SNAPSHOT_SOURCES} | batches[0].settings)
    sources = sandbox.project.config.sources
    intake = Intake({name for name, source in sources.items() if source.on_delete == "retract"})
    rules = [batch.settings["sessions"] for batch in batches if "sessions" in batch.settings] or [{}]
    gaps = [timedelta(minutes=rule.get("gap_minutes", 30)) for rule in rules]
    history = History(Random(f"{SEED} {scenario}"), gaps, sandbox, intake)

    for number, batch in enumerate(batches, 1):
        print(f"batch {number} of seed {SEED}, in {sandbox.root}")
        sandbox.configure(**batch.settings)
        if batch.after_erasure:
            history.erase_someone()
        history.next_batch(batch.sources)
        sandbox.update()
        intake.take_in()
        if report := "\n".join(differences(sandbox, intake)):
            pytest.fail(f"after batch {number} of seed {SEED}:\n{report}")

    assert all(expected_tables(intake, sandbox.project.config).values()), "a table was never put to the test"
    assert not verify(sandbox.project)
