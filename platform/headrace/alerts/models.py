"""Incidents of models and exports: one that does not parse or build, fails a test, or cannot be sent."""

from dagster import AssetKey, SensorEvaluationContext

from headrace.alerts.incidents import Alert, Incidents
from headrace.alerts.listed import by_asset, cause_of, last_check_page, page_of
from headrace.problems import export_problems, model_problems
from headrace_assets.models.assets import BUILDS
from headrace_assets.results import job_result
from headrace_resources.project import Project


def _owner_of(project: Project, context: SensorEvaluationContext, asset: str) -> str:
    graph, key = (
        context.repository_def and context.repository_def.asset_graph,
        AssetKey.from_user_string(asset),
    )
    owners = graph.get(key).owners if graph and graph.has(key) else []
    return ", ".join(owners) or project.config.owners.models


def watch_models(project: Project, context: SensorEvaluationContext, incidents: Incidents) -> None:
    def last_run_page(alert: Alert) -> str:
        if sent := job_result(project.ledger, alert.subject):
            return page_of(alert.subject, [sent.run_id])
        return last_check_page(context.instance, alert.subject, BUILDS)

    failing = by_asset([*model_problems(project), *export_problems(project)], "model", "test", "export")
    alerts = [
        Alert(
            state="Failed",
            subject=asset,
            owner=_owner_of(project, context, asset),
            cause=cause_of(problems),
            page=page_of(asset, (problem.run_id for problem in reversed(problems))),
        )
        for asset, problems in failing.items()
    ]
    incidents.follow("model", alerts, "It no longer fails.", last_run_page)
