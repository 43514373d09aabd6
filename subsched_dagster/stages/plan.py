"""The plan stage: an agent writes a plan for the task, and changes no code."""

from functools import partial

from subsched_dagster.lifecycle import reviewing
from subsched_dagster.lifecycle.outcome import Verdict
from subsched_dagster.stages.calls.call import unfinished
from subsched_dagster.stages.calls.consulting import call_facts, consult
from subsched_dagster.stages.calls.workplace import supported_base
from subsched_dagster.stages.context import Context, Result, Verbatim
from subsched_dagster.workspace import notes


def plan(context: Context) -> Result:
    # Most passes plan nothing, and need no parser of issue text.
    from subsched_dagster.graph.issue_text import read_issue

    base = supported_base(context)
    outcome, text = consult(context, base, base.commit)
    if outcome.verdict is Verdict.SUCCESS and not text:
        outcome = outcome.but(
            verdict=Verdict.FAILURE, summary=f"it wrote no plan to {notes.plan_path(context.task.key)}"
        )
    if outcome.verdict is not Verdict.SUCCESS:
        if text and outcome.verdict is Verdict.UNAVAILABLE:  # the next agent goes on from the draft
            context.claim.note(lambda task: task.but(plan=text))
        return unfinished(context, outcome, progressed=False, switched=False)
    context.claim.note(lambda task: task.but(agent=context.claim.agent).crediting("Planned", context.claim.agent))
    move = partial(reviewing.planned, plan=text, files=read_issue(text, None).writes, settings=context.project.settings)
    return Result(move, {**call_facts(context, outcome), "plan": Verbatim(text)})
