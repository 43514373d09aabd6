"""The plan_review stage: an agent approves the plan, or asks for changes to it."""

from subsched_dagster.lifecycle import reviewing
from subsched_dagster.stages.calls.consulting import consult, review_result
from subsched_dagster.stages.calls.workplace import supported_base
from subsched_dagster.stages.context import Context, Result


def plan_review(context: Context) -> Result:
    base = supported_base(context)
    return review_result(context, consult(context, base, base.commit)[0], reviewing.plan_reviewed)
