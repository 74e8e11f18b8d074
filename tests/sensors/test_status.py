"""What the status sensor records between runs."""

import dagster as dg

from headrace.sensors.status import status_tick
from headrace_assets.models.graph import Graph
from support.own_runs import own_run


@dg.asset(check_specs=[dg.AssetCheckSpec(name, asset="table") for name in ("good", "bad")])
def table():
    results = [dg.AssetCheckResult(check_name=name, passed=name == "good") for name in ("good", "bad")]
    return dg.MaterializeResult(check_results=results)


def test_checks_get_their_last_result_back_once_the_run_that_planned_them_is_cancelled(sandbox, instance):
    definitions = dg.Definitions([table], jobs=[dg.define_asset_job("backfill")])
    job, cursor = definitions.resolve_job_def("backfill"), None

    def tick():
        nonlocal cursor
        with dg.build_sensor_context(instance, cursor, definitions=definitions) as context:
            result = status_tick(sandbox.project, context, Graph())
        cursor = result.cursor
        return {
            event.check_name: event.passed for event in result.asset_events if event.asset_key == table.key
        }

    job.execute_in_process(instance=instance)
    theirs = instance.create_run_for_job(job)
    instance.report_run_canceled(theirs)
    assert tick() == {}
    ours = instance.create_run_for_job(job, job_code_origin=own_run("backfill").job_code_origin)
    assert tick() == {}
    instance.report_run_canceled(ours)
    assert tick() == {"good": True, "bad": False}
    assert tick() == {}
