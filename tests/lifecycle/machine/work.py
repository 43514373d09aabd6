"""What each stage finds and which transition it asks for, as in `stages/`. Luck stands in for git and the agents."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from subsched_dagster.lifecycle import competing, following, moves, passes, recovery, reviewing, working
from subsched_dagster.lifecycle.contest import Candidate, Contest
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.outcome import AgentState, Cooldown, Outcome, Review, Verdict, unavailable
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.stages import Stage
from tests.lifecycle.machine import invariants, polls
from tests.lifecycle.machine.world import change_of, commit, patch_of, settings_for

SUCCESS = Outcome(verdict=Verdict.SUCCESS, summary="Done")
_QUOTA = unavailable(Cooldown(state=AgentState.COOLDOWN_SESSION, reason="its limit is reached"))
_RIVAL = PullRequest(number=7, url="pull/7", state="open", head="")
BAD_CALLS = {
    "fails": Outcome(verdict=Verdict.FAILURE),
    "gives up": Outcome(verdict=Verdict.FAILURE, permanent=True),
    "asks": Outcome(verdict=Verdict.NEEDS_HUMAN),
    "times out": Outcome(verdict=Verdict.TIMEOUT),
    "killed": Outcome(verdict=Verdict.KILLED),
    "quota": _QUOTA,
    "idle switch": _QUOTA,
    "cut off": unavailable(Cooldown(state=AgentState.RATE_LIMITED_TEMPORARY, reason="overloaded")),
}
TROUBLES = (
    *BAD_CALLS,
    *("crashes", "outage", "own outage", "outage in a call", "blockers lost", "slow", "plan rejected"),
    *("change rejected", "changes nothing", "adds tasks", "same commit", "protected", "conflict", "gate fails"),
    *("base broken", "in the base", "base moves", "patch shifts", "push rejected", "push refused", "unpushable"),
    *("addressed", "corrected"),
)


@dataclass(frozen=True)
class Result:
    step: moves.Step
    events: tuple[str, ...] = ()
    """What has happened, in the model's words."""
    goes_on: bool = False
    worked: bool = True
    returned: bool = True
    """False where the stage raised an error."""
    from_the_forge: bool = False
    then: Callable[[], None] | None = None
    """Tells the model more, once the result is stored."""


def act(world, run):
    task, settings = run.task, settings_for(run.switches)
    match world.luck("crashes", "outage", "own outage", "blockers lost"):
        case "crashes":
            step = world.step(recovery.interrupted, "it broke off", recovery.MAX_ERRORS, world.now)
            return Result(step, ("crashes",), returned=False)
        case "outage":
            return Result(world.step(moves.delayed, "Docker is down"), ("outage",), returned=False)
        case "own outage":
            return Result(world.step(recovery.delayed_alone, "a 502", world.now), ("outage",), returned=False)
        case "blockers lost" if not task.lost_blockers:
            return Result(world.step(working.blockers_lost, ["9"], "the base lacks #9"))
    if task.claim.agent or task.stage is Stage.IMPLEMENTATION:
        if passes.is_out_of_time(task, settings):
            return Result(world.step(passes.out_of_time))
        if not task.begun and (pr := _find_pull_request(world)):
            world.model.worked, world.model.plan_awaits_person = True, False
            return Result(world.step(following.pull_request_found, pr), from_the_forge=True)
        if task.is_issue and not task.begun and "pull:7" not in task.followup.heard and world.luck("addressed"):
            return Result(world.step(following.addressed, _RIVAL))
    return (_competition if task.competing else _STAGES[task.stage])(world, run, settings)


def _find_pull_request(world):
    pr = world.forge.pr
    return pr if pr and pr.state != "closed" and pr.base != polls.STACK_BRANCH else None


def _call(world, run, settings):
    """Call the agent or the command. Return the result if that does not succeed."""
    agent = run.task.claim.agent
    if agent:
        invariants.may_be_read(world, run.task)
        world.model.agent_is_called(run.task.stage)
    if world.task.claim.stop and world.random.random() < 0.5:  # else it ends before it notices
        step = world.step(recovery.call_failed, Outcome(verdict=Verdict.STOPPED), agent, settings, world.now)
        return Result(step, ("stopped",))
    if not (fate := world.luck(*BAD_CALLS, "outage in a call") if agent else world.luck("fails", "times out")):
        return None
    if fate == "outage in a call":
        delayed, bounded = world.step(moves.delayed, "Docker is down"), world.step(recovery.after_cut_off_call)
        return Result(lambda task: bounded(delayed(task)), ("cut off",), returned=False)
    outcome, is_idle = BAD_CALLS[fate], fate == "idle switch"
    step = world.step(recovery.call_failed, outcome, agent, settings, world.now, idle_switch=is_idle)
    return Result(step, (fate if agent else "command fails",), worked=outcome.verdict is not Verdict.UNAVAILABLE)


def _plan(world, run, settings):
    def tell_the_model():
        asks = run.switches.person_approves_plans and world.switches.person_approves_plans
        world.model.plan_is_written(for_a_person=asks and world.task.spec.command is None)

    step = world.step(reviewing.planned, world.fresh("plan"), ["a.py"], settings)
    return _call(world, run, settings) or Result(step, ("planned",), goes_on=True, then=tell_the_model)


def _plan_review(world, run, settings):
    if not run.switches.person_approves_plans:  # the setting came on too late for this plan
        world.model.plan_awaits_person = False
    review = Review(approves=not world.luck("plan rejected"), summary="Read")
    event = "plan approved" if review.approves else "plan rejected"
    step = world.step(reviewing.plan_reviewed, review, settings)
    return _call(world, run, settings) or Result(step, (event,), goes_on=review.approves)


def _new_commit(world, base):
    return commit(world.fresh("work"), "protected" if world.luck("protected") else "plain", base)


def _implementation(world, run, settings):
    invariants.may_be_implemented(world, run)
    world.model.worked = True
    if run.task.spec.command is not None:  # a command starts over
        world.task = world.task.at(seed=None, head=None)
    commits = world.task.commits
    if commits.head and not commits.conflicted and world.luck("conflict"):  # as the work catches up with its base
        return _on_conflict(world, run, settings)
    base = commits.base if commits.head and commits.base else world.forge.base
    world.task = world.task.at(seed=commits.head or base, base=base).but(agent=run.task.claim.agent)
    if failed := _call(world, run, settings):
        return failed
    can_add = world.kind != "issue" and (commits.head or len(world.troubles) == 1)  # or little else would be tried
    fate = world.luck("changes nothing", "same commit", "slow", *(["adds tasks"] if can_add else []))
    added = {"more": run.task.spec} if fate == "adds tasks" else {}
    world.task = world.task.but(added=added)
    if fate == "changes nothing" or added:
        return Result(world.step(working.implemented, SUCCESS, None, world.settings), ("changes nothing",))
    if commits.conflicted and world.luck("conflict"):
        return Result(world.step(moves.escalate, HoldCode.CONFLICT, "the agent left the conflict unresolved"))
    is_same = fate == "same commit" and commits.head and not commits.squash
    head = commits.head if is_same else _new_commit(world, base)
    events = ("implemented", "slow") if fate == "slow" else ("implemented",)
    return Result(world.step(working.implemented, SUCCESS, head, world.settings), events, goes_on=True)


def _competition(world, run, settings):
    invariants.may_be_implemented(world, run)
    world.model.worked = True
    task, agent = world.task, run.task.claim.agent
    if not task.contest or task.contest.renewable:
        slots = (Candidate(slot=1), Candidate(slot=2))
        contest = Contest(strategy=task.spec.policy.strategy, base_name="main", base=world.forge.base, candidates=slots)
        world.task = task = task.but(contest=contest)
    if agent:
        invariants.may_be_read(world, run.task)
        world.model.agent_is_called(Stage.IMPLEMENTATION)
    fate = world.luck("fails", "times out", *(("asks", "gives up", "quota") if agent else ()))
    lucky = world.random.choice([None, None, 1, 2])
    for each in task.contest.open:
        each = each.but(agent=agent, seeded=True, finished_at=world.now)
        if not fate or each.slot == lucky:
            head = _new_commit(world, task.contest.base)
            each = each.but(state="succeeded", outcome=SUCCESS, head=head, changed=("a.py",), passes_gate=True)
        elif fate != "quota":
            each = each.but(state="failed", outcome=BAD_CALLS[fate])
        world.task = task = task.but(contest=task.contest.updated(each))
    if task.claim.stop:
        return Result(world.step(moves.stopped), ("stopped",))
    if task.contest.open and not task.contest.cut_short:
        return Result(world.step(competing.undecided, "its open slots wait for an agent"), ("quota",))
    step = world.step(competing.decided, settings, world.now)
    if task.contest.successes:
        return Result(step, ("implemented",), goes_on=task.contest.strategy != "human")
    first = task.contest.candidates[0].outcome
    fate = next(name for name, outcome in BAD_CALLS.items() if outcome == first)
    return Result(step, (fate if agent else "command fails",))


def _on_conflict(world, run, settings):
    task, base = world.task, world.forge.base
    has_theirs = task.commits.theirs or world.forge.their_tip
    if settings.conflicts != "agent" or task.commits.conflicted or has_theirs or run.task.spec.command:
        return Result(world.step(working.conflicted, ["a.py"]), ("conflict",))
    marked = commit(world.fresh("markers"), "plain", base)
    return Result(world.step(working.conflict_to_agent, marked, base, ["a.py"]), ("conflict",))


def _rebase(world):
    """Put the work on the base, and on a person's push."""
    task, forge = world.task, world.forge
    work, patch, base = task.commits.head.split("/")
    if base != forge.base and world.luck("patch shifts"):
        patch = patch.removesuffix("'") if patch.endswith("'") else f"{patch}'"
    if forge.their_tip:
        work = world.fresh("merged")
        task = task.at(pushed=forge.their_tip, theirs=forge.their_tip).unapproved()
    forge.their_tip, forge.stack_moved = None, False
    stack = {"9": forge.base} if task.is_issue else {}
    world.task = task.at(head=commit(work, patch, forge.base), base=forge.base, seen=None).but(stack=stack)
    return world.task.commits.head


def _verification(world, run, settings):
    assert run.task.commits.head, "there is no work to verify"
    if (fate := world.luck("conflict", "in the base", "gate fails", "base broken")) == "conflict":
        return _on_conflict(world, run, settings)
    head = _rebase(world)
    if fate == "in the base":
        delivered = world.kind != "issue" or run.task.followup.merged_aside
        return Result(world.step(working.already_in_base, "main", delivered=delivered))
    if fate == "gate fails":
        return Result(world.step(working.gate_failed, "pytest", "1 failed", settings), ("gate fails",))
    if fate == "base broken":
        return Result(world.step(working.base_broken))
    world.model.gated.add(head)
    return Result(world.step(working.gate_passed, patch_of(head), settings), ("gate passes",), goes_on=True)


def _pr_review(world, run, settings):
    assert run.task.commits.verified, "there is no gated commit to review"
    if run.task.reviewed:
        return Result(world.step(reviewing.approval_stands, settings), goes_on=True)
    if failed := _call(world, run, settings):
        return failed
    review = Review(approves=not world.luck("change rejected"), summary="Read")
    step = world.step(reviewing.change_reviewed, review, settings)
    if not review.approves:
        return Result(step, ("change rejected",))
    world.model.reviewed.add(change_of(run.task.commits.verified))
    return Result(step, ("change approved",), goes_on=True)


def _pull_request(world, run, settings):
    task, forge, pr = run.task, world.forge, _find_pull_request(world)
    verified = task.commits.verified
    assert verified, "there is no gated commit to publish"
    if pr and pr.state == "merged":
        return Result(world.step(following.pull_request_found, pr), from_the_forge=True)
    if task.pr and not pr:
        world.model.person_acts()
        return Result(polls.on_state_change(world, forge.pr), from_the_forge=True)
    delivered = Result(world.step(moves.complete, "delivered"))
    if forge.delivered == verified:  # by a run that was killed before it could store that
        return delivered
    if world.luck("base moves"):
        forge.base = world.fresh("base")
    must_match = world.kind != "issue" or task.counters.regates < 3
    if forge.base != task.commits.base and must_match:
        return Result(world.step(working.regate, "main has moved"), ("base moves",))
    if task.is_issue and world.luck("corrected"):
        return Result(world.step(following.corrected, ["Write JSON."]), ("bot comments",))
    if patch_of(verified).startswith("protected") and not task.waived:
        world.model.refused_change = change_of(verified)
        return Result(world.step(moves.escalate, HoldCode.PROTECTED, "it changes the protected .github/"))
    polls.sync(world)
    if world.task.spec.closed or world.task.claim.stop:
        return Result(world.step(moves.stopped), ("stopped",))
    invariants.may_be_published(world, run, verified)
    if forge.their_tip:
        return Result(world.step(working.regate, "its branch has moved"), ("base moves",))
    if (fate := world.luck("push rejected", "push refused", "unpushable")) == "unpushable":
        return Result(world.step(working.unpushable))
    if fate:
        return Result(world.step(following.push_refused, "the forge says no", outside=fate == "push refused"))
    if world.kind != "issue":
        forge.delivered = verified
        return delivered
    world.task = world.task.at(pushed=verified, seen=None)
    pr = pr or PullRequest(number=1, url=world.fresh("pull/"), state="open", head=verified, base="main")
    forge.pr = pr.but(head=verified, mergeable=None)
    return replace(delivered, step=world.step(following.published, forge.pr, settings, world.now))


_STAGES = {
    Stage.PLAN: _plan,
    Stage.PLAN_REVIEW: _plan_review,
    Stage.IMPLEMENTATION: _implementation,
    Stage.REVISION: _implementation,
    Stage.VERIFICATION: _verification,
    Stage.PR_REVIEW: _pr_review,
    Stage.PULL_REQUEST: _pull_request,
}
