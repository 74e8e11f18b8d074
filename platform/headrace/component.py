"""Headrace as a component of an existing Dagster project."""

from dagster import Component, ComponentLoadContext, Definitions, Model, Resolvable
from pydantic import Field

from headrace.definitions import build_definitions
from headrace_assets.steps import HeadraceResource
from headrace_resources.project import Project

__all__ = ["Headrace", "HeadraceResource"]


class Headrace(Component, Model, Resolvable):
    """A Headrace project's assets, jobs, sensors and schedules, and the resource `headrace`."""

    project: str = Field(description="The folder with headrace.yaml, from the root of the Dagster project.")

    def build_defs(self, context: ComponentLoadContext) -> Definitions:
        return build_definitions(Project.find(context.project_root / self.project))
