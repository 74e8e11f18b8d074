"""What every sensor shares: its settings in Dagster, and the project as it is configured now."""

from collections.abc import Callable, Sequence
from typing import Any

from dagster import DefaultSensorStatus, SensorDefinition, SensorEvaluationContext, SensorResult, sensor

from headrace_resources.errors import UsageError
from headrace_resources.project import Project

# Dagster stops a tick after 60 seconds; this leaves room for the step that is under way.
WORK_SECONDS = 20
# The least time between ticks. The daemon looks at its sensors every five seconds, so this misses no pass.
_EVERY_PASS_SECONDS = 4

Tick = Callable[[Project, SensorEvaluationContext], SensorResult]


class CurrentProject:
    """Reads headrace.yaml at each tick. With old settings, a sensor would queue every file again."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def get(self) -> Project:
        found = Project.find(self._project.root, self._project.environment)
        if found.config != self._project.config:  # Otherwise its open connections are kept.
            self._project = found
        return self._project


def project_sensor(
    current: CurrentProject,
    name: str,
    description: str,
    tick: Tick,
    jobs: Sequence[Any] | None = None,
    seconds: int = _EVERY_PASS_SECONDS,
) -> SensorDefinition:
    @sensor(
        name=name,
        description=description,
        jobs=jobs,
        minimum_interval_seconds=seconds,
        default_status=DefaultSensorStatus.RUNNING,
    )
    def evaluate(context: SensorEvaluationContext) -> SensorResult:
        try:
            project = current.get()
        except UsageError as error:
            return SensorResult(skip_reason=f"Waiting for a valid configuration. {error}")
        return tick(project, context)

    return evaluate
