"""Incidents of MongoDB feeds that have fallen behind, whatever the cause."""

from dagster import SensorEvaluationContext

from headrace.alerts.incidents import Alert, Incidents
from headrace_assets.extract.feeds import Health, feeds
from headrace_resources.project import Project


def watch_lag(project: Project, _: SensorEvaluationContext, incidents: Incidents) -> None:
    watched, owner = feeds(project.config), project.config.owners.raw
    for feed in watched:
        page = f"assets/{feed.name}"
        if cause := Health.of(project.ledger, feed).lateness(feed.settings):
            alert = Alert(
                state="Stale", subject=feed.name, country=feed.country, owner=owner, cause=cause, page=page
            )
            incidents.begin("lag", alert)
        else:
            incidents.end("lag", feed.name, "It has caught up with MongoDB.", page)
    for name in incidents.of("lag").keys() - {feed.name for feed in watched}:
        incidents.forget("lag", name)
