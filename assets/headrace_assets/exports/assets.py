"""An asset for each export. Each has a step of its own, so that one fails alone."""

from collections.abc import Mapping
from typing import Any

from dagster import AssetExecutionContext, AssetKey, AssetsDefinition, MaterializeResult, asset
from dagster import Config as RunConfig

from headrace_assets import stages
from headrace_assets.models.graph import Graph
from headrace_assets.steps import HeadraceResource
from headrace_resources.config.exports import Export
from headrace_resources.errors import HeadraceError
from headrace_resources.notices import summarize


class ExportConfig(RunConfig):
    # Sends every row again.
    resync: bool = False
    # Goes on although over half of the destination's rows are to be deleted.
    allow_deletes: bool = False


def _export_asset(name: str, export: Export, graph: Graph, owner: str) -> AssetsDefinition:
    @asset(
        key=["exports", name],
        deps=[AssetKey(model.key) for model in graph.tables if model.name == export.model],
        description=f"Sends what has changed in `{export.model}` to its destination.",
        group_name="exports",
        owners=[owner],
        kinds={export.to.type},
    )
    def send(
        context: AssetExecutionContext, config: ExportConfig, headrace: HeadraceResource
    ) -> MaterializeResult[Any]:
        with headrace.step(context.op_execution_context) as step:
            try:
                sent = stages.exporter(step.project).send(
                    name, resync=config.resync, allow_deletes=config.allow_deletes
                )
            except HeadraceError as error:
                step.failed(context.asset_key, str(error))
                raise
            summarize(
                f"Export {name}: wrote {sent.upserts:,} rows and deleted {sent.deletes:,} in {sent.place}."
            )
        return MaterializeResult(
            metadata={"written": sent.upserts, "deleted": sent.deletes, "destination": sent.place}
        )

    return send


def build_export_assets(exports: Mapping[str, Export], graph: Graph, owner: str) -> list[AssetsDefinition]:
    return [_export_asset(name, export, graph, owner) for name, export in exports.items()]
