"""The steps of the `verify` and `rebuild` jobs."""

from dagster import Config, OpExecutionContext, op

from headrace_assets.models.assets import build_models, record_models
from headrace_assets.steps import HeadraceResource
from headrace_assets.verification.comparing import verify
from headrace_assets.verification.differences import require_none
from headrace_assets.verification.rebuilding import rebuild
from headrace_assets.verification.sampling import verify_sample
from headrace_resources.notices import notify


class VerifyConfig(Config):
    # 0 rebuilds and compares everything.
    sample_days: int = 0


@op
def compare(context: OpExecutionContext, config: VerifyConfig, headrace: HeadraceResource) -> None:
    with headrace.step(context) as step, step.project.ledger.writer_lock(notify):
        if config.sample_days:
            list(build_models(step))
            require_none(verify_sample(step.project, config.sample_days))
        else:
            require_none(verify(step.project))


@op
def rebuild_aside(context: OpExecutionContext, headrace: HeadraceResource) -> None:
    with headrace.step(context) as step:
        list(record_models(step, rebuild(step.project)))
        list(build_models(step))
