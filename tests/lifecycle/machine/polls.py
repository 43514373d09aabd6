"""Reads the forge as `loops/` does: syncing, following and conversation."""

from subsched_dagster.lifecycle import following, steering
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.stages import Stage
from tests.lifecycle.machine import invariants

STACK_BRANCH = "subsched/issue-9"


def sync(world):
    """Store the issue or the manifest entry, as `Ledger.put_specs` does."""
    before, spec = world.task.spec, world.forge.spec
    if spec == before:
        return
    is_running = world.run and world.run.task
    if spec.body != before.body and not is_running:  # a pass keeps the text that it began with
        world.model.text_changes(for_a_person=world.switches.person_approves_plans)
    if spec.command is not None:
        world.model.plan_awaits_person = False
    world.model.person_acts()
    world.apply(steering.respecified, spec)
    invariants.repeating_changes_nothing(world, world.step(steering.respecified, spec))


def poll(world):
    """Poll until all the news is in. After that, polling again must change nothing."""
    for _ in range(5):
        before = world.task
        sync(world)
        _follow(world)
        _notice_label(world)
        if world.task == before:
            return
    raise AssertionError("the same news moves the task at every poll")


def on_state_change(world, pr):
    """As in `stages/merge.py`. A pull request into the stack is one whose parent has gone."""
    if pr.base == STACK_BRANCH and pr.state == "merged":
        return world.step(following.merged_aside, pr)
    if pr.base == STACK_BRANCH and pr.state == "closed":
        return world.step(following.closed_with_its_base, "it was closed with its base", dict(world.forge.comments))
    return world.step(following.pull_request_changed, pr)


def _follow(world):
    seen, pr = world.task, world.forge.pr
    if seen.hold and seen.hold.rival and not seen.claim and world.random.random() < 0.2:
        world.apply(following.no_longer_addressed)
    if not seen.pr or seen.complete or seen.claim:
        return
    if pr.state != seen.pr.state:
        world.model.person_acts()
        world.store((step := on_state_change(world, pr))(seen))
        invariants.repeating_changes_nothing(world, step)
    else:
        if pr != seen.pr:
            world.apply(following.pull_request_updated, pr)
        if following.is_followed(world.task):
            _hear(world, pr)
    if seen.stage is Stage.MERGE:
        invariants.follows_an_arrow(world, Stage.MERGE, world.task.stage, world.switches)


def _hear(world, pr):
    task, forge, model = world.task, world.forge, world.model
    if task.stack and forge.stack_moved:
        model.happens("base moves")
        world.apply(following.stack_changed)
    elif new := following.unheard(task, forge.comments):
        model.acts_on(*new)
        model.happens("bot comments")
        world.apply(following.commented, new)
    elif pr.mergeable is False and task.followup.unmergeable != (mark := f"{pr.head} {forge.base}"):
        model.acts_on(mark)
        model.happens("base moves")
        world.apply(following.unmergeable, mark, None if task.commits.head else pr.head)
    elif (state := forge.ci.get(pr.head, "pending")) != "failed":
        if state != task.followup.ci:
            world.apply(following.ci_changed, state)
    elif not task.hold:
        world.apply(following.ci_failed, pr.head, ["tests"], "1 failed", world.settings)
        if not world.task.hold:
            model.acts_on(pr.head)
            model.happens("CI repair")


def _notice_label(world):
    task, label = world.task, world.forge.label
    waits = task.given_up and not task.spec.closed and task.hold.code is HoldCode.UNTRUSTED
    if waits and label and label not in task.followup.heard:
        world.model.acts_on(label)
        world.apply(following.labelled, label)
