"""The `--select` of the command line."""

import re
from fnmatch import fnmatchcase

from headrace_resources.config import Config
from headrace_resources.config.base import suggestion
from headrace_resources.dbt.graph import Graph
from headrace_resources.errors import UsageError


def _names(path: list[str]) -> list[str]:
    return [path[-1], *("/".join(path[:end]) for end in range(1, len(path) + 1))]


def resolve(selection: str, config: Config, graph: Graph) -> tuple[set[tuple[str, str]], set[str]]:
    """The raw tables and the models that terms such as `sessions+`, `raw/events` or `tag:finance` name."""
    tables: set[tuple[str, str]] = set()
    models: set[str] = set()
    every_table = config.raw_tables
    for term in re.findall(r"[^\s,]+", selection):
        pattern = term.strip("+")
        if not pattern.startswith("tag:"):
            pattern = pattern.replace(".", "/")
        raw = {
            table
            for table in every_table
            if any(
                fnmatchcase(name, pattern) for name in [*_names(["raw", *table]), "raw/" + "_".join(table)]
            )
        }
        found = {
            id
            for id, model in graph.models.items()
            for name in _names([model.layer, model.name]) + [f"tag:{tag}" for tag in model.tags]
            if fnmatchcase(name, pattern)
        }
        if not raw and not found:
            names = [model.name for model in graph.models.values()]
            raise UsageError(f"--select: no asset matches '{term}'; {suggestion(pattern, names)}")
        if term.startswith("+"):
            models |= graph.with_ancestors(found)
            tables |= {table for table in every_table for id in found if table[0] in graph.models[id].sources}
        if term.endswith("+"):
            sources = {source for source, _ in raw}
            models |= graph.with_descendants(found) | {
                id for id, m in graph.models.items() if m.sources & sources
            }
        tables |= raw
        models |= found
    return tables, models
