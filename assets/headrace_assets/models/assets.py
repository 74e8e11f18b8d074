"""dbt's models as assets, and its tests as their checks."""

import re
from collections.abc import Iterator
from datetime import date

from dagster import (
    AssetCheckEvaluation,
    AssetCheckKey,
    AssetCheckSpec,
    AssetExecutionContext,
    AssetKey,
    AssetsDefinition,
    AssetSpec,
    BackfillPolicy,
    PartitionsDefinition,
    multi_asset,
)

from headrace_assets import stages
from headrace_assets.models.graph import Graph, Key, Model, last_good_graph, read_graph
from headrace_assets.models.outcome import Transformed
from headrace_assets.models.transform import transforming
from headrace_assets.raw.assets import load_raw
from headrace_assets.raw.days import note_row_days
from headrace_assets.steps import DUE, HeadraceResource, Results, Step, column_schema, evaluation
from headrace_resources.config import Config
from headrace_resources.dbt.process import DbtError
from headrace_resources.notices import notify, summarize

BUILDS = "builds"
ONE_RUN = "To recompute days in one run, use *Materialize all* on the page of the `update` job."
# For a run with no day, which recomputes the models with none.
_NO_DAYS = date.max, date.max


def _name(text: str) -> str:
    return re.sub(r"\W", "_", text, flags=re.ASCII)


def _descriptions(model: Model) -> dict[str, str]:
    return {name: column["description"] for name, column in model.node["columns"].items()}


def mistake_check(graph: Graph, mistake: DbtError) -> AssetCheckEvaluation:
    return evaluation(AssetKey(graph.key_of(mistake.file)), BUILDS, [str(mistake)], is_error=True)


def record_models(step: Step, outcome: Transformed) -> Results:
    models, tests = outcome.graph.models, outcome.graph.tests
    note_row_days(
        step.project.ledger, (day for built in outcome.built for day, rows in built.days.items() if rows)
    )
    # Dagster wants a step's results in the order of their dependencies.
    for built in sorted(outcome.built, key=lambda built: list(models).index(built.model.id)):
        model, billed = built.model, built.result.response.get("bytes_billed")
        figures = column_schema(built.columns, _descriptions(model)) | {
            "rows_in_table" if model.day else "dagster/row_count": built.rows,
            "seconds": built.result.seconds,
            "outcome": built.result.message,
            "bytes_billed": None if billed is None else int(billed),
        }
        known = {name: figure for name, figure in figures.items() if figure is not None}
        if not built.was_idle:
            yield from step.materialized(AssetKey(model.key), known, built.days if model.day else None)
    for result in outcome.results:
        test = tests.get(result.node)
        problems = [] if result.status in ("success", "pass") else [outcome.explained(result)]
        if result.status == "warn":
            notify(f"Warning from {problems[0]}")
        if result.status != "skipped" and (blamed := models.get(str(test.model if test else result.node))):
            key, check = AssetKey(blamed.key), _name(test.name) if test else BUILDS
            yield from step.checked(evaluation(key, check, problems, is_error=result.status != "warn"))
            if not result.passed:
                step.failed(key, problems[0])
    summarize(outcome.summary)


def build_models(step: Step) -> Results:
    project = step.project
    with project.ledger.writer_lock(notify):
        if stages.loader(project).is_due():
            yield from load_raw(step)
        dbt = stages.dbt_project(project)
        try:
            graph = read_graph(dbt)
        except DbtError as mistake:
            check = mistake_check(last_good_graph(dbt), mistake)
            yield from step.checked(check)
            step.failed(check.asset_key, str(mistake))
            raise
        selected = [model.id for model in graph.tables if AssetKey(model.key) in step.selected]
        with transforming(
            dbt,
            project.warehouse,
            None if step.scope == DUE else selected,
            step.recomputed or (None if step.scope else _NO_DAYS),
            counted=step.own_days,
            on_result=step.context.log.info,
            on_settled=(handover := stages.handover(project)),
        ) as outcome:
            yield from record_models(step, outcome)
    handover.require_success(outcome.failures)


def _inputs(id: str, graph: Graph, config: Config) -> Iterator[Key]:
    if model := graph.models.get(id):
        if model.materialized != "ephemeral":
            yield model.key
            return
        for parent in model.node["depends_on"]["nodes"]:
            yield from _inputs(parent, graph, config)
    elif (node := graph.source_nodes[id])["source_name"] == "raw":
        meta = node["config"]["meta"]
        tables = [table for table in config.raw_tables if table[0] in meta["sources"]]
        yield from (
            ("raw", source, country) for source, country in tables if meta.get("country", country) == country
        )
    else:
        named = node["config"].get("meta", {}).get("dagster", {}).get("asset_key")
        yield tuple(named or [node["source_name"], node["name"]])


def _days_from(model: Model, graph: Graph, config: Config) -> set[Key]:
    """The nearest assets above that have days. Dagster's backfills skip a daily asset with no such parent."""
    above = graph.with_ancestors(model.parents)
    daily = [found for found in graph.tables if found.day and found.id in above]
    return (
        {daily[-1].key}
        if daily
        else {("raw", *table) for table in config.raw_tables if table[0] in model.sources}
    )


def _spec(model: Model, graph: Graph, config: Config, partitions: PartitionsDefinition) -> AssetSpec:
    node, ours = model.node, model.node["config"].get("meta", {}).get("dagster", {})
    inputs = {key for parent in node["depends_on"].get("nodes", []) for key in _inputs(parent, graph, config)}
    daily = {found.key for found in graph.tables if found.day}
    if model.day and not any(key in daily or key[0] == "raw" for key in inputs):
        inputs |= _days_from(model, graph, config)
    columns = {name: column["data_type"] or "?" for name, column in node["columns"].items()}
    return AssetSpec(
        model.key,
        deps=map(AssetKey, sorted(inputs)),
        description="\n\n".join(filter(None, [node["description"], model.day and ONE_RUN])) or None,
        group_name=_name(ours.get("group") or node.get("group") or model.layer),
        owners=ours.get("owners") or [config.owners.models],
        kinds={"dbt", config.warehouse.type},
        tags={tag: "" for tag in node["tags"] if re.fullmatch(r"[\w.-]{1,63}", tag, re.ASCII)},
        partitions_def=partitions if model.day else None,
        metadata=column_schema(columns, _descriptions(model))
        | {"dagster/table_name": model.label, "file": f"dbt/{node['original_file_path']}"},
        skippable=True,
    )


def model_checks(graph: Graph) -> dict[AssetCheckKey, str | None]:
    """With their descriptions."""
    keys = [model.key for model in graph.tables] + (
        [graph.key_of(graph.mistake.file)] if graph.mistake else []
    )
    checks: dict[AssetCheckKey, str | None] = {
        AssetCheckKey(AssetKey(key), BUILDS): "Fails if it does not parse or build." for key in keys
    }
    for test in graph.tests.values():
        if (model := graph.models.get(test.model or "")) and model.key in keys:
            checks.setdefault(AssetCheckKey(AssetKey(model.key), _name(test.name)), None)
    return checks


def build_model_assets(config: Config, graph: Graph, partitions: PartitionsDefinition) -> AssetsDefinition:
    specs = {model.key: _spec(model, graph, config, partitions) for model in graph.tables}
    if graph.mistake and (key := graph.key_of(graph.mistake.file)) not in specs:
        description = f"It does not parse. The check `{BUILDS}` has dbt's error."
        specs[key] = AssetSpec(
            key,
            description=description,
            group_name=key[0],
            owners=[config.owners.models],
            kinds={"dbt"},
            skippable=True,
        )

    @multi_asset(
        specs=list(specs.values()),
        check_specs=[
            AssetCheckSpec(key.name, asset=key.asset_key, description=text)
            for key, text in model_checks(graph).items()
        ],
        can_subset=True,
        backfill_policy=BackfillPolicy.single_run(),
    )
    def models(context: AssetExecutionContext, headrace: HeadraceResource) -> Results:
        with headrace.step(context.op_execution_context) as step:
            yield from build_models(step)

    return models
