"""The `--select` of the command line, in Dagster's selection syntax or in dbt's."""

import re

from dagster import AssetKey, AssetsDefinition, AssetSelection, DagsterError, Definitions

from headrace_assets.models.graph import Key
from headrace_resources.config.base import suggestion
from headrace_resources.errors import UsageError


def _spelled_out(term: str) -> str:
    """`sessions`, `marts.sessions` and `marts` are short for keys. `tag:x` and the like are Dagster's."""
    above, name, below = re.findall(r"^(\+?)(.*?)(\+?)$", term)[0]
    path = name.replace(".", "/")
    return term if ":" in name else f'{above}(key:"{path}" or key:"*/{path}" or key:"{path}/*"){below}'


def _by_dagster(definitions: Definitions, term: str) -> set[AssetKey]:
    try:
        return set(AssetSelection.from_string(_spelled_out(term)).resolve(definitions.resolve_asset_graph()))
    except (DagsterError, ValueError):
        return set()


def _by_dbt(definitions: Definitions, term: str) -> set[AssetKey]:
    """Such as `path:models/finance`, `source:shop+`, `config.materialized:exact` or `@orders`."""
    from dagster_dbt import build_dbt_asset_selection
    from dbt_common.exceptions import DbtBaseException

    models = [
        assets
        for assets in definitions.assets or []
        if isinstance(assets, AssetsDefinition)
        and any(spec.code_version and "dbt" in spec.kinds for spec in assets.specs)
    ]
    try:
        return set(
            build_dbt_asset_selection(models, term).resolve(definitions.resolve_asset_graph())
            if models
            else ()
        )
    except DbtBaseException:
        return set()


def selected_keys(definitions: Definitions, terms: list[str], *, with_upstream: bool = False) -> set[Key]:
    graph, keys = definitions.resolve_asset_graph(), set[Key]()
    for term in re.findall(r"[^\s,]+", " ".join(terms)):
        found = _by_dagster(definitions, term) or _by_dbt(definitions, term)
        if found and with_upstream:
            found = set(AssetSelection.assets(*found).upstream().resolve(graph))
        if not found:
            names = sorted({key.path[-1] for key in graph.materializable_asset_keys if len(key.path) == 2})
            raise UsageError(f"--select: no asset matches '{term}'; {suggestion(term.strip('+'), names)}")
        keys |= {tuple(key.path) for key in found}
    return keys
