from datetime import UTC, datetime, timedelta
from pathlib import Path

from dagster import Definitions, StaticPartitionsDefinition, asset, in_process_executor

from headrace.cleanup import clean_up, delete_old_runs
from headrace.ingest_job import resources
from headrace.run_configs import clean_up_run_config
from support.own_runs import execute_as_own, own_run


@asset(partitions_def=StaticPartitionsDefinition(["monday", "tuesday"]))
def table() -> None:
    pass


JOB = Definitions([table], executor=in_process_executor).resolve_implicit_global_asset_job_def()


def test_old_runs_go_unless_a_partition_would_look_missing(sandbox, instance):
    days = ["monday", "tuesday", "tuesday"]
    runs = [execute_as_own(JOB, instance, tags={"dagster/partition": day}) for day in days]
    unfinished = instance.add_run(own_run("update")).run_id
    folders = [Path(instance.storage_directory(), run_id) for run_id in runs]
    for folder in folders:
        (folder / "compute_logs").mkdir(parents=True, exist_ok=True)

    clean_up.execute_in_process(
        clean_up_run_config(keep_days=1), instance, resources=resources(sandbox.project)
    )
    assert all(folder.exists() for folder in folders)

    assert delete_old_runs(instance, datetime.now(UTC) + timedelta(days=1)) == 2  # With the clean-up's own.
    assert set(instance.get_run_ids()) == {runs[0], runs[2], unfinished}
    assert instance.get_materialized_partitions(table.key) == {"monday", "tuesday"}
    assert not any(folder.exists() for folder in folders)
