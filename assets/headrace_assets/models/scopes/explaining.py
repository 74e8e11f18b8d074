"""Says how each exact model is kept, for `headrace explain` and the asset's page."""

from headrace_assets.models.graph import Model
from headrace_assets.models.progress import Progress
from headrace_assets.models.scopes.plans import ScopePlan


def how_kept(model: Model, progress: Progress) -> ScopePlan:
    if model.is_trusted:
        whose = "built in, and checked against a reference" if model.is_built_in else "trusted, not proven"
        return ScopePlan(mode="patched", scope=model.declared_scope, reason=f"Its declared scope is {whose}.")
    plan = progress.plan_of(model)
    if plan and plan.code == progress.code_of(model):
        return plan
    reason = "It is new or has changed. The next `headrace run` builds it, and works out its scope."
    return ScopePlan(mode="recomputed", reason=reason)
