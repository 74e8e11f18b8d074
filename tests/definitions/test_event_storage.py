"""The embedded storage extends private classes of Dagster, and must answer as the stock one does."""

from queue import SimpleQueue

import dagster
from dagster import (
    AssetCheckKey,
    AssetCheckResult,
    AssetCheckSpec,
    DagsterInstance,
    MaterializeResult,
    StaticPartitionsDefinition,
    asset,
    materialize,
)

from headrace.event_storage import PooledEventLogStorage
from headrace.instance import open_instance
from headrace.run_logs import NoticeLogManager
from support.documents import CHECKOUT


@asset(
    partitions_def=StaticPartitionsDefinition(["a", "b"]), check_specs=[AssetCheckSpec("ok", asset="table")]
)
def table():
    return MaterializeResult(check_results=[AssetCheckResult(passed=False)])


def test_with_a_dagster_that_it_does_not_fit_the_stock_storage_opens_the_same_history(sandbox, monkeypatch):
    with open_instance(sandbox.project) as instance:
        materialize([table], instance=instance, partition_key="a")
    stock = PooledEventLogStorage.__base__
    monkeypatch.setattr(
        stock, "store_event", lambda self, event, new=0, store=stock.store_event: store(self, event)
    )
    with open_instance(sandbox.project) as instance:
        assert type(instance.event_log_storage) is stock
        materialize([table], instance=instance, partition_key="b")
        assert instance.get_materialized_partitions(table.key) == {"a", "b"}


def test_a_run_reads_back_as_from_the_stock_storage(sandbox, tmp_path):
    def history(instance):
        run_id = materialize([table], instance=instance, partition_key="a").run_id
        [check] = instance.event_log_storage.get_asset_check_execution_history(
            AssetCheckKey(table.key, "ok"), 9
        )
        kinds = [entry.dagster_event_type for entry in instance.all_logs(run_id)]
        return kinds, instance.get_materialized_partitions(table.key), check.status

    with open_instance(sandbox.project) as ours, DagsterInstance.local_temp(str(tmp_path)) as stock:
        assert isinstance(ours.compute_log_manager, NoticeLogManager)
        if f"dagster=={dagster.__version__}\n" in (CHECKOUT / "constraints.txt").read_text():
            assert isinstance(ours.event_log_storage, PooledEventLogStorage), "it must fit the pinned Dagster"
        assert history(ours) == history(stock)


def test_a_watcher_hears_of_what_another_connection_stores(sandbox):
    heard = SimpleQueue()
    with open_instance(sandbox.project) as watching, open_instance(sandbox.project) as writing:
        run = writing.get_run_by_id(materialize([table], instance=writing, partition_key="a").run_id)
        cursor = watching.get_records_for_run(run.run_id).cursor
        watching.watch_event_logs(run.run_id, cursor, lambda entry, _: heard.put(entry.message))
        writing.report_engine_event("later", run)
        assert heard.get(timeout=60) == "later"
