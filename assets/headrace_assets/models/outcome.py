"""What one dbt invocation did, in words that hold no row's values."""

import json
from dataclasses import dataclass, field

from headrace_assets.models.graph import Graph, Model
from headrace_assets.models.scopes.plans import ScopePlan
from headrace_resources.dbt.process import NodeResult
from headrace_resources.errors import HeadraceError

# DuckDB raises these before it reads any row. dbt hands on an error's kind only as the start of its text.
_BEFORE_ANY_ROW = ("Binder Error", "Catalog Error", "Parser Error")


def _may_quote_rows(result: NodeResult) -> bool:
    """dbt's first line names the node, and the warehouse's message follows."""
    heading, _, cause = result.message.partition("\n")
    is_static = heading.startswith("Compilation Error") or cause.lstrip().startswith(_BEFORE_ANY_ROW)
    return result.status == "error" and not is_static


def _kind_of_error(result: NodeResult) -> str:
    """DuckDB's errors, which dbt calls runtime errors, start with their kind."""
    heading, _, cause = result.message.partition("\n")
    kind = cause.strip().partition(":")[0]
    return f" ({kind})" if heading.startswith("Runtime Error") and kind.endswith(" Error") else ""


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
    # For each exact model that was built.
    how_kept: dict[str, ScopePlan] = field(default_factory=dict)

    @property
    def failures(self) -> list[str]:
        return [self.explained(result) for result in self.results if result.status in ("error", "fail")]

    @property
    def summary(self) -> str:
        tests = sum(
            result.passed and result.node.startswith(("test.", "unit_test.")) for result in self.results
        )
        rebuilt = sum(built.result.response.get("code") == "REBUILT" for built in self.built)
        if not (count := sum(not built.was_idle for built in self.built)):
            return "No model had to be built."
        return f"Built {count} models, {rebuilt} of them from nothing; {tests} tests passed."

    @property
    def warehouse_messages(self) -> str:
        """What `failures` leaves out, because it may quote rows."""
        return "\n".join(result.message for result in self.results if _may_quote_rows(result))

    def require_success(self) -> "Transformed":
        if self.failures:
            raise HeadraceError("\n".join(self.failures), values=self.warehouse_messages)
        return self

    def explained(self, result: NodeResult) -> str:
        test, model = self.graph.tests.get(result.node), self.graph.models.get(result.node)
        detail = result.message or result.status
        if rows := self.samples.get(result.node):
            detail = f"{result.failures:,} rows, such as {json.dumps(rows, default=str)}"
        elif test and result.sql:
            query = "\n".join(filter(None, map(str.strip, result.sql.splitlines())))
            detail = f"{result.failures:,} rows fail. This query shows them:\n{query}"
        elif _may_quote_rows(result):
            name = getattr(test or model, "name", result.node.rpartition(".")[2])
            how = f"`headrace run` or `dbt build --select {name}` shows why"
            detail = f"the warehouse refused it{_kind_of_error(result)}; {how}"
        if tested := self.graph.models.get(self.graph.unit_tests.get(result.node, "")):
            return f"unit test {result.node.rpartition('.')[2]} of {tested.label}: {detail}"
        return f"{f'test {test.name}' if test else model.label if model else result.node}: {detail}"
