"""What people do: the operator's commands, as in `operations/`, and what anyone does on the forge."""

from dataclasses import replace
from functools import partial

from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle import steering
from subsched_dagster.lifecycle.itinerary import staged, stages_ahead
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.stages import PASS_STAGES
from tests.lifecycle.machine import invariants, polls, runs
from tests.lifecycle.machine.model import Model
from tests.lifecycle.machine.world import commit, patch_of


def give(world, name, *, note=False):
    """Run `subsched NAME`, whether or not that fits the task."""
    model, step = world.model, invariants.command(world, name, note=note)
    shown = world.shown(world.task.but(claim=None, spec=world.task.spec.but(closed=None)))
    try:
        move = step(world.task)
    except SubschedError:
        assert name != "cancel" or world.task.complete, "a cancellation is refused"
        return
    if name == "resolve" and not note:
        assert "sends" not in shown, "finished work is sent back without a note"
    if name in ("cancel", "uncancel"):
        model.cancelled = name == "cancel"
    if name == "approve":
        model.operator_approves(shown)
    model.person_acts()
    world.store(move)
    invariants.repeating_changes_nothing(world, step)


def answer(world, choose):
    """Do what `subsched status` asks for."""
    shown = world.shown()
    if "the issue is closed; reopen it" in shown:
        world.forge.spec = world.forge.spec.but(closed=None)
    elif commands := invariants.ways_out(shown):
        name, note = choose(commands)
        give(world, name, note=note)


def name_the_issue(world):
    """As `subsched run --issues 1` does."""
    if world.kind != "issue" or world.forge.spec.closed:
        return
    polls.sync(world)
    if not world.model.was_read:
        world.model.trusted_texts.add(world.forge.spec.body)
    world.model.was_read = True
    world.task = steering.named(world.task)
    assert steering.named(world.task) == world.task
    if world.task.cancelled:
        give(world, "uncancel")


def launch_in_the_backlog(world):
    if world.task.complete or world.task.spec.closed:
        return
    if world.task.cancelled:
        give(world, "uncancel")
    if world.task.stage in PASS_STAGES:
        world.apply(steering.requested)
        invariants.repeating_changes_nothing(world, world.step(steering.requested))


def launch_a_run(world, *, stage=None):
    """Materialize the stages ahead in Dagster's UI, or any one stage, with no dispatch."""
    stages = (stage,) if stage else stages_ahead(staged(world.task, world.settings), world.settings)
    if stages and not world.run:
        world.run = runs.Run(list(stages))
        runs.advance(world)


def flip(world, switch):
    world.switches = replace(world.switches, **{switch: not getattr(world.switches, switch)})
    if not world.switches.person_approves_plans:
        world.model.plan_awaits_person = False
    world.model.person_acts()


def edit(world, *, by_writer):
    world.forge.spec = world.forge.spec.but(body=world.fresh("text"))
    world.forge.vouched = by_writer
    if world.kind != "issue":
        polls.sync(world)


def swap_command_and_agent(world):
    if world.kind != "issue":
        world.forge.spec = world.forge.spec.but(command=None if world.forge.spec.command else "make")
        polls.sync(world)


def label(world, *, by_writer):
    world.forge.label = world.fresh("label")
    world.forge.vouched |= by_writer


def close_or_reopen_the_issue(world):
    if world.kind == "issue":
        world.forge.spec = world.forge.spec.but(closed=None if world.forge.spec.closed else "not_planned")


def open_a_pull_request(world):
    """From the task's branch, before subsched has begun."""
    if world.kind == "issue" and not world.forge.pr and not world.task.begun and not world.run:
        world.forge.their_tip = head = commit(world.fresh("theirs"), "plain", world.forge.base)
        world.forge.pr = PullRequest(number=1, url="pull/1", state="open", head=head, base="main")


def ask_for_another_round(world):
    """Only the trust in its text, and what has been acted on, carry over."""
    old, world.forge.pr = world.model, None
    world.model = Model(trusted_texts=old.trusted_texts, was_read=old.was_read, acted_on=old.acted_on)
    world.apply(steering.next_round, "labelled again")


def set_pull_request(world, was="open", **changes):
    pr = world.forge.pr
    if pr and pr.state == was and pr.base != polls.STACK_BRANCH:
        world.forge.pr = pr.but(**changes)


def push(world):
    """A person's commits, which have the same lines in another place."""
    if (pr := world.forge.pr) and pr.state == "open":
        world.forge.their_tip = commit(world.fresh("theirs"), patch_of(pr.head), world.forge.base)
        world.forge.pr = pr.but(head=world.forge.their_tip)


def comment(world):
    if world.forge.pr:
        world.forge.comments[world.fresh("comment")] = "Please rename it."


def finish_ci(world, state):
    if world.forge.pr:
        world.forge.ci[world.forge.pr.head] = state


def move_the_base(world, *, conflicts=False, in_stack=False):
    world.forge.base = world.fresh("base")
    world.forge.stack_moved |= in_stack
    if conflicts:
        set_pull_request(world, mergeable=False)


COMMANDS = {
    "cancel": partial(give, name="cancel"),
    "uncancel": partial(give, name="uncancel"),
    "resolve": partial(give, name="resolve"),
    "resolve with a note": partial(give, name="resolve", note=True),
    "approve": partial(give, name="approve"),
    "pick": partial(give, name="pick"),
    "name the issue": name_the_issue,
    "launch in the backlog": launch_in_the_backlog,
    "launch a run": launch_a_run,
    "launch any stage": lambda world: launch_a_run(world, stage=world.random.choice(PASS_STAGES)),
    "swap command and agent": swap_command_and_agent,
}
ISSUE_EVENTS = {
    "a writer edits": partial(edit, by_writer=True),
    "an outsider edits": partial(edit, by_writer=False),
    "a writer labels": partial(label, by_writer=True),
    "an outsider labels": partial(label, by_writer=False),
    "the issue is closed or reopened": close_or_reopen_the_issue,
    "a person opens the pull request": open_a_pull_request,
    "the base moves": move_the_base,
}
PULL_REQUEST_EVENTS = {
    "merged": partial(set_pull_request, state="merged"),
    "closed": partial(set_pull_request, state="closed"),
    "reopened": partial(set_pull_request, was="closed", state="open"),
    "merged into its stack": partial(set_pull_request, state="merged", base=polls.STACK_BRANCH),
    "closed with its stack": partial(set_pull_request, state="closed", base=polls.STACK_BRANCH),
    "a person pushes": push,
    "a comment": comment,
    "CI is red": partial(finish_ci, state="failed"),
    "CI is green": partial(finish_ci, state="passed"),
    "unmergeable": partial(move_the_base, conflicts=True),
    "the stack changes": partial(move_the_base, in_stack=True),
}
