"""The pr_review stage: an agent approves the gated change, or asks for a revision."""

from functools import partial

from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle import reviewing
from subsched_dagster.stages.calls.consulting import VERDICT, consult, review_result
from subsched_dagster.stages.context import Check, Context, Result
from subsched_dagster.workspace import notes


def pr_review(context: Context) -> Result:
    task, settings = context.task, context.project.settings
    assert task.commits.base
    assert task.commits.verified
    if task.reviewed:
        facts = {"summary": reviewing.APPROVAL_STANDS}
        return Result(partial(reviewing.approval_stands, settings=settings), facts, [Check(VERDICT, True, facts)])
    outcome = consult(context, Base("base", task.commits.base), task.commits.verified)[0]
    if outcome.review and (workspace := context.project.workspace(task.key).path).exists():
        notes.write_review(workspace, task.key, task.counters.review_cycles + 1, outcome.review)
    return review_result(context, outcome, reviewing.change_reviewed)
