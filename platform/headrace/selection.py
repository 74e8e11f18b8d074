"""The `--select` of the command line, as Dagster's own selections."""

import re

from dagster import AssetSelection, DagsterError, Definitions

from headrace_assets.models.graph import Key
from headrace_resources.config.base import suggestion
from headrace_resources.errors import UsageError


def _spelled_out(term: str) -> str:
    """`sessions`, `marts.sessions` and `marts` are short for keys. `tag:x` and the like are Dagster's."""
    above, name, below = re.findall(r"^(\+?)(.*?)(\+?)$", term)[0]
    path = name.replace(".", "/")
    return term if ":" in name else f'{above}(key:"{path}" or key:"*/{path}" or key:"{path}/*"){below}'


def selected_keys(definitions: Definitions, terms: list[str], *, with_upstream: bool = False) -> set[Key]:
    graph, keys = definitions.resolve_asset_graph(), set[Key]()
    for term in re.findall(r"[^\s,]+", " ".join(terms)):
        try:
            selection = AssetSelection.from_string(_spelled_out(term))
            found = (selection.upstream() if with_upstream else selection).resolve(graph)
        except (DagsterError, ValueError):
            found = set()
        if not found:
            names = sorted({key.path[-1] for key in graph.materializable_asset_keys if len(key.path) == 2})
            raise UsageError(f"--select: no asset matches '{term}'; {suggestion(term.strip('+'), names)}")
        keys |= {tuple(key.path) for key in found}
    return keys
