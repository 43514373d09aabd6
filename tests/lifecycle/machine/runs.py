"""Takes a task through a pass, as the dispatch sensor and `stages/runner/` do.

A pass goes in small steps, so that anything can happen between two: dispatch, and then for each stage the claim, the
work, and the storing of its result.
"""

from dataclasses import dataclass
from functools import partial

from subsched_dagster.lifecycle import moves, passes, recovery, steering
from subsched_dagster.lifecycle.claim import Claim
from subsched_dagster.lifecycle.itinerary import staged
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Brief, Task
from subsched_dagster.scheduling.dispatch import decide
from subsched_dagster.scheduling.routing import Router
from subsched_dagster.scheduling.situation import Wait
from tests.lifecycle.machine import invariants, polls, work
from tests.lifecycle.machine.world import KEY, Switches


@dataclass
class Run:
    stages: list[Stage]
    task: Task | None = None
    """As the current stage has claimed it, or the one before."""
    switches: Switches | None = None
    acting: bool = False
    result: work.Result | None = None


def advance(world):
    """Take the next small step. Return whether there was one."""
    if not (run := world.run):
        return _dispatch(world)
    if run.result:
        _store_result(world, run)
    elif run.acting:
        run.result = work.act(world, run)
    elif (run.task or _refresh(world)) and _take(world, run.stages[0]):
        run.task, run.switches, run.acting = world.task, world.switches, True
    else:
        end(world)
    return True


def end(world, *, in_the_ui=False):
    """End the run, and free a task that it has left claimed, as `runtime/cleanup.py` does."""
    task, world.run = world.task, None
    if not task.claim:
        return
    if task.claim.stop or task.hold or task.complete:
        world.model.happens("stopped")
        world.apply(passes.run_ended)
    elif in_the_ui:
        world.model.cancelled = True
        world.model.person_acts()
        world.store(world.step(steering.cancel, "in the Dagster UI")(task.but(claim=None)))
    else:
        world.model.happens("killed")
        world.store(world.step(recovery.interrupted, "killed", recovery.MAX_KILLS, world.now)(task.but(claim=None)))


def end_the_grant(world):
    if world.task.claim:
        world.task = steering.told_to_stop(world.task)


def _dispatch(world):
    world.wait()
    situation = world.situation()
    for dispatch in decide(situation).dispatches:
        invariants.may_start(world)
        claim = Claim(expires_at=world.now, agent=dispatch.agent, width=dispatch.width)
        world.store(world.step(passes.dispatched, claim)(situation.tasks[KEY]))
        world.run = Run(list(dispatch.stages))
    return world.run is not None


def _refresh(world):
    """Read the issue again and vet its text. Return whether the forge answered."""
    if world.kind != "issue":
        return True
    if world.luck("outage"):
        if world.task.claim:
            world.store(world.step(moves.delayed, "the forge is down")(world.task.but(claim=None)))
        return False
    polls.sync(world)
    task, model = world.task, world.model
    if task.spec.closed or task.complete or task.needs_human:
        return True
    if world.forge.vouched:
        model.trusted_texts.add(task.spec.body)
    if world.forge.vouched or task.approvals.text == task.spec.digest:
        model.was_read = True
        world.task = task.but(brief=Brief(title=task.spec.title, body=task.spec.body))
    elif not task.cancelled:
        model.refused_text = task.spec.body
        world.apply(passes.untrusted)
    return True


def _take(world, stage):
    """Claim the task for a stage. Return whether that is allowed."""
    task = staged(world.task, world.settings)
    if task.stage is not stage:
        return False
    claim = task.claim
    if claim and claim.stop:
        agent = Wait("it was stopped")
    elif claim and claim.run_id:
        agent = Router(world.situation(), fair=False).choose(task) if task.needs_agent else None
    else:
        decision = decide(world.situation(task.but(claim=None)), only=KEY)
        agent = decision.dispatches[0].agent if decision.dispatches else decision.waits[KEY]
    if isinstance(agent, Wait):
        if claim:
            world.store(world.step(passes.refused, agent.reason)(task))
        return False
    invariants.may_start(world)
    taken = Claim(expires_at=world.now, run_id="run", agent=agent)
    world.task = task.but(claim=taken) if claim else passes.dispatched(task, taken).task
    return True


def _store_result(world, run):
    result, stage, model = run.result, run.stages.pop(0), world.model
    step = result.step
    if result.returned:
        flags = {"broke_off": "killed" in result.events, "cut_off": "cut off" in result.events, "worked": result.worked}
        step = world.step(passes.with_result, step, **flags)
        if not flags["broke_off"]:
            model.happens("any result")
        if result.worked and not flags["broke_off"]:
            model.happens("any work")
    for event in result.events:
        model.happens(event)
    if result.then:
        result.then()
    ahead = run.stages[0] if run.stages and result.goes_on else None
    seconds = world.settings.execution.max_task_runtime if "slow" in result.events else 1
    world.apply(passes.stage_ended, step, seconds, ahead)
    arrow = partial(invariants.follows_an_arrow, world, switches=run.switches)
    if result.from_the_forge and world.task.stage is not stage:  # it has found what the merge stage waits for
        arrow(stage, Stage.MERGE)
        arrow(Stage.MERGE, world.task.stage)
    else:
        arrow(stage, world.task.stage)
    run.acting, run.result = False, None
    if not world.task.claim:
        world.run = None
