"""The steps of the `verify` and `rebuild` jobs."""

from dagster import Config, OpExecutionContext, op

from headrace_assets.models.assets import build_models, record_models
from headrace_assets.steps import HeadraceResource
from headrace_assets.verification import comparing
from headrace_resources.errors import HeadraceError
from headrace_resources.notices import notify


class VerifyConfig(Config):
    # 0 rebuilds and compares everything.
    sample_days: int = 0


@op
def compare(context: OpExecutionContext, config: VerifyConfig, headrace: HeadraceResource) -> None:
    with headrace.step(context) as step, step.project.ledger.writer_lock(notify):
        if config.sample_days:
            list(build_models(step))
            differences = comparing.verify_sample(step.project, config.sample_days)
        else:
            differences = comparing.verify(step.project)
        if differences:
            advice = "`headrace run` takes in what is pending, and `headrace rebuild` repairs all else."
            raise HeadraceError("\n".join([*map(str, differences), advice]))


@op
def rebuild_aside(context: OpExecutionContext, headrace: HeadraceResource) -> None:
    with headrace.step(context) as step:
        list(record_models(step, comparing.rebuild(step.project)))
        list(build_models(step))
