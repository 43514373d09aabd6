"""The promises of the lifecycle. The limits on agent calls are in `model`."""

import re
from contextlib import suppress

from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle import steering
from subsched_dagster.lifecycle.stages import COMPLETE, STAGES, Stage
from tests.lifecycle.machine.world import KEY, change_of, patch_of

_QUESTIONS = ("agent_asked", "unusable", "rejected", "ci_failed", "plan_approval", "protected", "untrusted", "pick")


def may_start(world):
    assert not world.model.cancelled, "a cancelled task starts"


def may_be_read(world, task):
    if world.kind == "issue":
        assert task.text.body in world.model.trusted_texts, "untrusted text is used"


def may_be_implemented(world, run):
    if run.task.spec.command is None:
        assert not world.model.plan_awaits_person, "work is done by a plan that no person has approved"
        if run.switches.plans:
            assert world.model.planned or world.model.worked, "work begins without a plan"


def may_be_published(world, run, commit):
    model = world.model
    may_start(world)
    may_be_read(world, run.task)
    may_be_implemented(world, run)
    assert commit in model.gated, "a commit is published that has not passed the gate"
    if run.switches.review and run.task.spec.command is None:
        assert change_of(commit) in model.reviewed, "a change is published that no reviewer has approved"
    if patch_of(commit).startswith("protected"):
        assert change_of(commit) in model.waived, "a protected change is published that no person has approved"


def cancellation_is_kept(world):
    """Only `uncancel` ends it, or the end of the task."""
    assert world.task.cancelled == (world.model.cancelled and not world.task.complete)


def repeating_changes_nothing(world, step):
    """A command or an event that has just been applied is refused the second time, or has no effect."""
    with suppress(SubschedError):
        assert step(world.task).stamped(world.now) == world.task, "the repeat has changed the task"


def ways_out(shown):
    """Return the commands that a reason names, each with whether it is given a note."""
    named = re.findall(rf"`subsched (\w+) {KEY}( --note TEXT)?`", shown)
    return [(name, bool(note)) for name, note in named if name != "checkout"]


def command(world, name, *, note=False):
    """Return the step of `subsched NAME`. For `pick`, the operator chooses among the slots that are shown."""
    match name:
        case "cancel":
            return world.step(steering.cancel, "by the operator")
        case "uncancel":
            return world.step(steering.uncancel, world.settings)
        case "resolve":
            return world.step(steering.resolve, "Do it this way" if note else None)
        case "approve":
            return world.step(steering.approve)
        case "pick":
            slots = re.search(r"\(slots (.*?)\)", world.shown())
            return world.step(
                steering.pick, int(world.random.choice(slots[1].split(", "))) if slots else 1, world.settings
            )
    raise AssertionError(f"there is no command {name}")


def every_way_out_works(world):
    task = world.task
    if task.claim or not task.hold_code:
        return
    shown = world.shown()
    if "the issue is closed; reopen it" in shown:  # the reason beneath it is checked once that is done
        task = task.but(spec=task.spec.but(closed=None))
        shown = world.shown(task)
    if not (commands := ways_out(shown)):
        assert task.hold.until, f"no way out is named: {shown}"
    for name, note in commands:
        if name == "pick" and task.spec != world.task.spec:
            continue  # the slots are not shown meanwhile
        moved = command(world, name, note=note)(task).task
        assert not moved.cancelled
        # Only a cancellation and a closed pull request have another hold beneath them.
        assert name == "uncancel" or not moved.hold, f"`{name}` does not lift: {shown}"


def a_question_outlasts_a_cancellation(world):
    if world.task.hold_code in _QUESTIONS:
        cancelled = steering.cancel(world.task, "by the operator").task
        hold = steering.uncancel(cancelled, world.settings).task.hold
        assert hold, "cancel and uncancel have answered a question"
        assert hold.reason == world.task.hold.reason


def _is_on(stage, task, switches):
    by_agent = task.spec.command is None
    return {
        Stage.PLAN: switches.plans and by_agent,
        Stage.PLAN_REVIEW: switches.plans and switches.plan_review and by_agent,
        Stage.PR_REVIEW: switches.review and by_agent,
        Stage.PULL_REQUEST: switches.create_pr or not task.is_issue,
    }.get(stage, True)


def _first_that_is_on(stage, task, switches):
    order = [Stage.PLAN_REVIEW, Stage.IMPLEMENTATION, Stage.PR_REVIEW, Stage.PULL_REQUEST, COMPLETE]
    if stage not in order:
        return stage
    return next(each for each in order[order.index(stage) :] if _is_on(each, task, switches))


def follows_an_arrow(world, source, target, switches):
    if source is target:
        return
    arrows = [each for each in STAGES[source].leads_to if _first_that_is_on(each, world.task, switches) is target]
    assert arrows, f"the table has no arrow from {source} to {target}"
    if arrows == [target]:
        world.reached[source, target] += 1
