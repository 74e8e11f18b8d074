"""The code location. HEADRACE_PROJECT, or else the working folder, names the project."""

from dagster import Definitions, definitions, in_process_executor

from headrace.alerts import build_alert_sensors
from headrace.jobs import pipeline_definitions
from headrace.own_code import with_own_code
from headrace.schedules import build_schedules
from headrace.sensors import build_sensors
from headrace_assets import stages
from headrace_assets.models.graph import last_good_graph
from headrace_resources.project import Project


def build_definitions(project: Project) -> Definitions:
    """Headrace's definitions, without `defs/`. They set no executor, so they merge with a team's."""
    graph = last_good_graph(stages.dbt_project(project))
    pipeline = pipeline_definitions(project, graph)
    sensors = [*build_sensors(project, pipeline, graph), *build_alert_sensors(project)]
    return Definitions.merge(
        pipeline, Definitions(sensors=sensors, schedules=build_schedules(project, pipeline))
    )


@definitions
def defs() -> Definitions:
    project = Project.find()
    merged = with_own_code(build_definitions(project), project)
    # Steps take turns at the warehouse anyway, so a process for each would only add start-up.
    return merged if merged.executor else Definitions.merge(merged, Definitions(executor=in_process_executor))
