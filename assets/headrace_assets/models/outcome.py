"""What one dbt invocation did, in words that hold no row's values."""

import json
import re
from dataclasses import dataclass, field

from headrace_assets.models.graph import Graph, Model
from headrace_resources.dbt.process import NodeResult
from headrace_resources.errors import HeadraceError

# Errors that come before any row is read. dbt hands on only the warehouse's text.
_STATIC = re.compile(r"(Binder|Catalog|Parser|Compilation|IO|Out of Memory) Error| at \[\d+:\d+\]")
_FROM_A_VALUE_ON = re.compile(r"""(?s)((?<!\w)['"]|(?<=value: )).*""")


@dataclass(frozen=True)
class Built:
    model: Model
    result: NodeResult
    rows: int | None
    columns: dict[str, str]
    # For a model with daily partitions: the rows of each day that changed or was asked for.
    days: dict[str, int]
    # Neither its data nor its code had moved, although a setting or macro had.
    was_idle: bool


@dataclass
class Transformed:
    graph: Graph
    results: list[NodeResult] = field(default_factory=list)
    built: list[Built] = field(default_factory=list)
    # The first rows of each failing test that may show them.
    samples: dict[str, list[dict[str, object]]] = field(default_factory=dict)

    @property
    def failures(self) -> list[str]:
        return [self.explained(result) for result in self.results if result.status in ("error", "fail")]

    @property
    def summary(self) -> str:
        tests = sum(result.node in self.graph.tests and result.passed for result in self.results)
        rebuilt = sum(built.result.response.get("code") == "REBUILT" for built in self.built)
        if not (count := sum(not built.was_idle for built in self.built)):
            return "No model had to be built."
        return f"Built {count} models, {rebuilt} of them from nothing; {tests} tests passed."

    def require_success(self) -> "Transformed":
        if self.failures:
            raise HeadraceError("\n".join(self.failures))
        return self

    def explained(self, result: NodeResult) -> str:
        test, model = self.graph.tests.get(result.node), self.graph.models.get(result.node)
        detail = result.message or result.status
        if rows := self.samples.get(result.node):
            detail = f"{result.failures:,} rows, such as {json.dumps(rows, default=str)}"
        elif result.sql:
            query = "\n".join(filter(None, map(str.strip, result.sql.splitlines())))
            detail = f"{result.failures:,} rows fail. This query shows them:\n{query}"
        elif result.status == "error" and not _STATIC.search(detail):
            name = getattr(test or model, "name", "")
            detail = _FROM_A_VALUE_ON.sub(
                f"... (`dbt build --select {name}` shows the value)", detail, count=1
            )
        return f"{f'test {test.name}' if test else model.label if model else result.node}: {detail}"
