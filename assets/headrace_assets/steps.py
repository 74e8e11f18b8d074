"""What every step shares: the project as a resource, the run's scope, and how results are recorded."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from dagster import (
    AssetCheckEvaluation,
    AssetCheckKey,
    AssetCheckResult,
    AssetCheckSeverity,
    AssetExecutionContext,
    AssetKey,
    AssetMaterialization,
    AssetObservation,
    ConfigurableResource,
    Failure,
    MaterializeResult,
    MetadataValue,
    OpExecutionContext,
    TableColumn,
    TableSchema,
)

from headrace_assets import results
from headrace_resources import notices
from headrace_resources.errors import as_headrace_error, in_full, traceback_without_values
from headrace_resources.project import Project
from headrace_resources.warehouse import Table

# A run must name a day, but which days it touches is known only once it has loaded. With this tag
# its day is only an anchor, and the value says what to do: all that is DUE, what is due among the SELECTED,
# or the days FROM:TO whole. Without it, the run's own days are recomputed whole.
SCOPE, DUE, SELECTED = "headrace/scope", "due", "selected"
Results = Iterator[MaterializeResult[Any] | AssetCheckResult]


@contextmanager
def _result_noted(project: Project, context: OpExecutionContext) -> Iterator[None]:
    """The list of problems tells how the last update, the last `verify` and each export ended."""
    jobs, run_id = {context.job_name} & {"update", "verify"}, context.run.run_id
    try:
        yield
    except Exception as error:
        cause = str(as_headrace_error(error) or type(error).__name__)
        with suppress(Exception):  # The ledger may be what has failed.
            for job in jobs:
                results.note_job_result(project.ledger, job, cause, run_id)
        raise
    assets = context.selected_asset_keys if context.has_assets_def else set()
    for job in jobs | {key.to_user_string() for key in assets if key.path[0] == "exports"}:
        results.note_job_result(project.ledger, job, None, run_id)


class HeadraceResource(ConfigurableResource):  # type: ignore[type-arg]
    """A Headrace project in one environment."""

    root: str
    environment: str

    def query(self, sql: str) -> Table:
        """Runs a select on the warehouse. Tables go by `marts.sessions` on either engine."""
        return Project.find(Path(self.root), self.environment).warehouse.query(sql)

    @contextmanager
    def step(self, context: OpExecutionContext) -> Iterator["Step"]:
        """Reads the configuration anew, and turns notices and errors into the run's own."""

        def into_log(level: int, message: str) -> None:
            if level > logging.INFO:
                (context.log.info if level == notices.SUMMARY else context.log.warning)(message)

        try:
            with notices.listening(into_log):
                project = Project.find(Path(self.root), self.environment)
                with _result_noted(project, context):
                    yield Step(context, project)
        except Exception as error:
            if (known := as_headrace_error(error)) is None:
                raise
            if known is not error:  # The system's or an engine's error can still be due to a bug.
                context.log.debug(traceback_without_values(error))
            if known.values:
                notices.show_values(in_full(known))
            raise Failure(str(known), {"exit_status": known.exit_status}) from None


def column_schema(
    columns: Mapping[str, str], descriptions: Mapping[str, str] | None = None
) -> dict[str, Any]:
    described = [TableColumn(name, kind, (descriptions or {}).get(name)) for name, kind in columns.items()]
    return {"dagster/column_schema": TableSchema(described)}


def evaluation(key: AssetKey, check: str, problems: list[str], *, is_error: bool) -> AssetCheckEvaluation:
    return AssetCheckEvaluation(
        asset_key=key,
        check_name=check,
        passed=not problems,
        severity=AssetCheckSeverity.ERROR if is_error else AssetCheckSeverity.WARN,
        # Descriptions are shown as Markdown, so what came from a file goes into text metadata.
        metadata={"problems": MetadataValue.text("\n".join(problems[:50]))} if problems else {},
    )


def _days(first: str, last: str) -> tuple[date, date]:
    return date.fromisoformat(first), date.fromisoformat(last)


class Step:
    """It may touch assets and days that were not selected. Those are logged; the selected are yielded."""

    def __init__(self, context: OpExecutionContext, project: Project) -> None:
        self.context, self.project = context, project
        is_asset, tags = context.has_assets_def, context.run.tags
        self._assets = set(context.selected_asset_keys) if is_asset else set()
        self._checks = set(context.selected_asset_check_keys) if is_asset else set()
        # Checks are made while building, so selecting one selects its asset's work.
        self.selected = self._assets | {check.asset_key for check in self._checks}
        self.scope = tags.get(SCOPE, "" if is_asset else DUE)
        first = tags.get("dagster/asset_partition_range_start") or tags.get("dagster/partition")
        self.own_days = _days(first, tags.get("dagster/asset_partition_range_end", first)) if first else None
        self.recomputed = (
            _days(*self.scope.split(":")) if ":" in self.scope else None if self.scope else self.own_days
        )

    def materialized(
        self, key: AssetKey, figures: Mapping[str, Any], days: Mapping[str, int] | None = None
    ) -> Results:
        """`days` is for an asset with partitions: the rows of each touched day, and of the run's own."""
        others = {day: {"dagster/partition_row_count": rows} for day, rows in sorted((days or {}).items())}
        if key in self._assets:
            for day in self.context.partition_keys if days is not None and self.own_days else ():
                counted = others.pop(day, {"dagster/partition_row_count": 0})
                AssetExecutionContext.get().add_asset_metadata(counted, key, day)
        for day, counted in others.items():
            # The asset's page reads the table's figures from its newest event.
            is_newest = key not in self._assets and day == next(reversed(others))
            self.context.log_event(
                AssetMaterialization(
                    key, partition=day, metadata={**figures, **counted} if is_newest else counted
                )
            )
        if key in self._assets:
            yield MaterializeResult(asset_key=key, metadata=figures)
        elif not others:
            self.context.log_event(AssetMaterialization(key, metadata=figures))

    @cached_property
    def _failed_checks(self) -> list[results.FailedCheck]:
        return results.FAILED_CHECKS.read(self.project.ledger)

    def _note_result(self, found: AssetCheckEvaluation) -> None:
        """Only for models, whose checks run under the writer lock. The ledger tells the rest by itself."""
        ledger, run_id = self.project.ledger, self.context.run.run_id
        problems = found.metadata.get("problems")
        message = "" if found.passed else str(problems.value if problems else "It failed.")
        is_error, asset = found.severity is AssetCheckSeverity.ERROR, found.asset_key.to_user_string()
        result = results.FailedCheck(asset, found.check_name, message, is_error, run_id)
        failed = results.with_result(self._failed_checks, result)
        if failed != self._failed_checks:
            results.FAILED_CHECKS.write(ledger, failed)
            self._failed_checks = failed

    def checked(self, found: AssetCheckEvaluation, *, only_if_selected: bool = False) -> Results:
        if found.asset_key.path[0] not in ("extract", "lake", "raw", "exports"):
            self._note_result(found)
        yield from self._show(found, only_if_selected=only_if_selected)

    def does_not_parse(self, found: AssetCheckEvaluation, mistake: str) -> Results:
        """The ledger gets no failed check, since undoing the mistake builds nothing that would end it."""
        results.note_job_result(self.project.ledger, "parse", mistake, self.context.run.run_id)
        yield from self._show(found)
        self.failed(found.asset_key, mistake)

    def _show(self, found: AssetCheckEvaluation, *, only_if_selected: bool = False) -> Results:
        if AssetCheckKey(found.asset_key, found.check_name) in self._checks:
            yield AssetCheckResult(
                asset_key=found.asset_key,
                check_name=found.check_name,
                passed=found.passed,
                severity=found.severity,
                metadata=found.metadata,
            )
        elif not only_if_selected:
            # Dagster takes this event here, although the signature leaves it out.
            self.context.log_event(found)  # type: ignore[arg-type]

    def failed(self, key: AssetKey, cause: str) -> None:
        """Shows on the asset's page, and tells the alerts that the run's failure needs none of its own."""
        if key.path[0] == "exports":
            results.note_job_result(self.project.ledger, key.to_user_string(), cause, self.context.run.run_id)
        self.context.log_event(AssetObservation(key, metadata={"error": MetadataValue.text(cause)}))
