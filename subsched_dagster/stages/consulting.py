"""The stages that change no code: planning and the two reviews. Each works in a clone that is then thrown away."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from subsched_dagster.agents.prompt import render_prompt
from subsched_dagster.config.settings import Settings
from subsched_dagster.core import reviewing, workflow
from subsched_dagster.core.outcome import Outcome, Rest, Review, Verdict, unavailable
from subsched_dagster.core.task import Stage, Task
from subsched_dagster.core.workflow import Move
from subsched_dagster.forges.base import Base
from subsched_dagster.planning.issue_text import read_issue
from subsched_dagster.stages import finished_call
from subsched_dagster.stages.call import call, unfinished
from subsched_dagster.stages.context import Check, Context, Facts, Result, Verbatim
from subsched_dagster.stages.gate import task_bench
from subsched_dagster.stages.guarding import known_secrets
from subsched_dagster.stages.readiness import ready_agent
from subsched_dagster.stages.workplace import supported_base
from subsched_dagster.text import printable
from subsched_dagster.workspace import files, notes
from subsched_dagster.workspace.guards import without_credentials

VERDICT = "verdict"


def plan(context: Context) -> Result:
    base = supported_base(context)
    outcome, text = consult(context, base, base.commit)
    if outcome.verdict is Verdict.PASS and not text:
        outcome = outcome.but(
            verdict=Verdict.FAILURE, summary=f"it wrote no plan to {notes.plan_path(context.task.key)}"
        )
    if outcome.verdict is not Verdict.PASS:
        if text and outcome.verdict is Verdict.UNAVAILABLE:  # the next agent goes on from the draft
            context.claim.note(lambda task: task.but(plan=text))
        return unfinished(context, outcome, progressed=False, switched=False)
    context.claim.note(lambda task: task.but(agent=context.claim.agent))
    move = partial(reviewing.planned, plan=text, files=read_issue(text, None).writes, settings=context.project.settings)
    return Result(move, {**_facts(context, outcome), "plan": Verbatim(text)})


def plan_review(context: Context) -> Result:
    base = supported_base(context)
    return _judged(context, consult(context, base, base.commit)[0], reviewing.plan_reviewed)


def pr_review(context: Context) -> Result:
    task, settings = context.task, context.project.settings
    assert task.commits.base
    assert task.commits.verified
    if task.reviewed:
        why = "the approval stands, as the patch is the same"
        move = partial(workflow.ready_to_deliver, settings=settings, event="reviewed", message=why)
        return Result(move, {"summary": why}, [Check(VERDICT, True, {"summary": why})])
    outcome = consult(context, Base("base", task.commits.base), task.commits.verified)[0]
    if outcome.review and (workspace := context.project.workspace(task.key).path).exists():
        notes.write_review(workspace, task.key, task.counters.review_cycles + 1, outcome.review)
    return _judged(context, outcome, reviewing.change_reviewed)


def _judged(context: Context, outcome: Outcome, move: Callable[[Task, Review, Settings], Move]) -> Result:
    if not (review := outcome.review):
        return unfinished(context, outcome, progressed=False, switched=False)
    review = review.but(by=context.claim.agent)
    facts = {**_facts(context, outcome), "findings": Verbatim("\n".join(f"- {finding}" for finding in review.findings))}
    checks = [Check(VERDICT, review.approves, facts)]
    return Result(lambda task: move(task, review, context.project.settings), facts if review.approves else None, checks)


def consult(context: Context, base: Base, commit: str, *, judging: bool = False) -> tuple[Outcome, str]:
    """The outcome, and the plan as the agent left it."""
    project, task = context.project, context.task
    if done := finished_call.recall(context):
        return done.outcome, _plan_text(context, done.plan)
    if isinstance(agent := ready_agent(context, judging=judging), Rest):
        return unavailable(agent), ""
    clone: Path = context.workspace.path.with_suffix(".consult")
    files.remove(clone)
    try:
        project.repository.clone(clone, task.branch, commit, base.name, base.commit)
        bench = task_bench(context, clone, "review")
        bench.set_up(install=task.stage is Stage.PR_REVIEW)  # so that a reviewer can run the tests
        notes.write_task(clone, task)
        prompt = render_prompt(task, project.settings, base.name, judging=judging)
        outcome = call(context, agent, prompt, clone, bench.cache)
        return outcome, _plan_text(context, files.read_text(clone, notes.plan_path(task.key)) or "")
    finally:
        files.remove(clone)


def _plan_text(context: Context, written: str) -> str:
    return without_credentials(printable(written).strip(), known_secrets(context.project, context.task))


def _facts(context: Context, outcome: Outcome) -> Facts:
    facts = {"agent": context.claim.agent, "model": outcome.model, "tokens": outcome.tokens}
    return {**facts, "summary": Verbatim(outcome.summary)}
