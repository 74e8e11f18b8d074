"""Keeps the stored plans in step with the models that dbt has just built."""

from headrace_assets.models.outcome import Built, Transformed
from headrace_assets.models.progress import Progress
from headrace_assets.models.scopes.explaining import how_kept
from headrace_assets.models.scopes.plans import PLAN
from headrace_assets.raw import bookkeeping
from headrace_resources.warehouse import Warehouse

# A scope is chosen by the table's rows, so it is chosen again when there are so many times more.
_GROWTH, _FEW_ROWS = 4, 25


def _is_planned(built: Built, progress: Progress) -> bool:
    model, plan = built.model, progress.plan_of(built.model)
    if not plan or plan.code != progress.code_of(model):
        return False
    has_grown = plan.mode == "patched" and (built.rows or 0) > _GROWTH * max(plan.rows, _FEW_ROWS)
    return plan.fingerprint == progress.builds[model.log_name].fingerprint and not has_grown


def renew_plans(warehouse: Warehouse, outcome: Transformed, progress: Progress) -> None:
    statements = []
    for built in outcome.built:
        model = built.model
        if model.needs_proof and not _is_planned(built, progress):
            from headrace_assets.models.scopes.planning import plan_model  # sqlglot is slow to import.

            plan = plan_model(model, built.result.sql or "", outcome.graph, warehouse)
            plan.code, plan.rows = progress.code_of(model), built.rows or 0
            plan.fingerprint = progress.builds[model.log_name].fingerprint
            mark = PLAN.of(model.log_name).set_to(plan)
            progress.marks |= mark
            # Plans are long, so many in one statement could pass BigQuery's limit.
            statements += bookkeeping.setting_marks(warehouse, mark)
        if model.materialized == "exact":
            outcome.how_kept[model.id] = how_kept(model, progress)
    if statements:
        warehouse.execute(statements)
