"""Asks an agent for a plan or a review, in a clone that is then thrown away."""

from collections.abc import Callable
from pathlib import Path

from subsched_dagster.agents.prompt import render_prompt
from subsched_dagster.config.settings import Settings
from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle.moves import Move
from subsched_dagster.lifecycle.outcome import Cooldown, Outcome, Review, unavailable
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.stages.calls import finished_call
from subsched_dagster.stages.calls.call import call, unfinished
from subsched_dagster.stages.calls.pictures import fetch_pictures
from subsched_dagster.stages.calls.readiness import ready_agent
from subsched_dagster.stages.context import Check, Context, Facts, Result, Verbatim
from subsched_dagster.stages.gate.checkouts import task_bench
from subsched_dagster.stages.gate.guards import known_secrets
from subsched_dagster.text import printable
from subsched_dagster.workspace import files, notes
from subsched_dagster.workspace.guards import without_credentials

VERDICT = "verdict"


def review_result(context: Context, outcome: Outcome, move: Callable[[Task, Review, Settings], Move]) -> Result:
    if not (review := outcome.review):
        return unfinished(context, outcome, progressed=False, switched=False)
    review = review.but(by=context.claim.agent)
    facts = {
        **call_facts(context, outcome),
        "findings": Verbatim("\n".join(f"- {finding}" for finding in review.findings)),
    }
    checks = [Check(VERDICT, review.approves, facts)]
    return Result(lambda task: move(task, review, context.project.settings), facts if review.approves else None, checks)


def consult(context: Context, base: Base, commit: str, *, judging: bool = False) -> tuple[Outcome, str]:
    """Call the agent in a clone of `commit`, and return its outcome and the plan as it left that."""
    project, task = context.project, context.task
    if done := finished_call.recall(context):
        return done.outcome, _plan_text(context, done.plan)
    if isinstance(agent := ready_agent(context, judging=judging), Cooldown):
        return unavailable(agent), ""
    clone: Path = context.workspace.path.with_suffix(".consult")
    files.remove(clone)
    try:
        project.repository.clone(clone, task.branch, commit, base.name, base.commit)
        bench = task_bench(context, clone, "review")
        bench.set_up(install=task.stage is Stage.PR_REVIEW)  # so that a reviewer can run the tests
        notes.write_task(clone, task)
        prompt = render_prompt(
            task, project.settings, base.name, judging=judging, pictures=fetch_pictures(context, clone)
        )
        outcome = call(context, agent, prompt, clone, bench.cache, base)
        return outcome, _plan_text(context, files.read_text(clone, notes.plan_path(task.key)) or "")
    finally:
        files.remove(clone)


def _plan_text(context: Context, written: str) -> str:
    return without_credentials(printable(written).strip(), known_secrets(context.project, context.task))


def call_facts(context: Context, outcome: Outcome) -> Facts:
    facts = {"agent": context.claim.agent, "model": outcome.model, "tokens": outcome.tokens}
    return {**facts, "summary": Verbatim(outcome.summary)}
