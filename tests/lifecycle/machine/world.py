"""One stored task, with its settings, its forge and its luck."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cache
from itertools import count
from random import Random

from subsched_dagster.config.forge import Selection
from subsched_dagster.config.settings import Settings
from subsched_dagster.lifecycle import steering
from subsched_dagster.lifecycle.itinerary import staged
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.spec import Policy, Spec
from subsched_dagster.scheduling.overview import overview
from tests.lifecycle.machine.model import AGENTS, EXECUTION, MAX_PLAN_REVISIONS, Model
from tests.scheduling.situations import GRANT, situation

KEY = "1"
_EMPTY_SITUATION = situation(grants=[GRANT.but(selection=Selection(mode="list", keys=frozenset({KEY})))])


@dataclass(frozen=True)
class Switches:
    """The settings that change a task's way."""

    plans: bool
    plan_review: bool
    human_approval: bool
    review: bool
    create_pr: bool
    agent_resolves: bool

    @property
    def person_approves_plans(self):
        return self.plans and self.human_approval


@cache
def settings_for(switches):
    workflow = {
        "mode": "multi-stage" if switches.plans else "standard",
        "stages": {"plan_review": switches.plan_review},
        "plan_approval": "human" if switches.person_approves_plans else "agent",
        "limits": {"max_plan_revisions": MAX_PLAN_REVISIONS},
    }
    return Settings.model_validate(
        {
            "agents": {name: {"command": ["true"]} for name in AGENTS},
            "isolation": {"backend": "host"},
            "execution": {**EXECUTION, "pr_review_enabled": switches.review, "ci_monitoring": True},
            "github": {"completion": {"create_pr": switches.create_pr}},
            "workflow": workflow,
            "conflicts": "agent" if switches.agent_resolves else "human",
        }
    )


def commit(work, patch, base):
    """Name a commit. A rebase keeps its `work`, and mostly its `patch`. Other work may have the same patch."""
    return f"{work}/{patch}/{base}"


def patch_of(name):
    return name.split("/")[1]


def change_of(name):
    """Return what an approval of this commit covers."""
    return name.rpartition("/")[0]


@dataclass
class Forge:
    """What is true outside. The task learns of it only by a poll or a pass."""

    spec: Spec
    vouched: bool
    """Whether someone with write access wrote the text, or has labelled it since."""
    base: str = "base"
    label: str | None = None
    pr: PullRequest | None = None
    their_tip: str | None = None
    """A person's push that the work has yet to follow."""
    comments: dict[str, str] = field(default_factory=dict)
    ci: dict[str, str] = field(default_factory=dict)
    stack_moved: bool = False
    delivered: str | None = None


class World:
    def __init__(self, kind, switches, seed, reached: Counter):
        self.kind, self.switches, self.reached = kind, switches, reached
        self.random, self.troubles, self.odds = Random(seed), (), 0
        self.now, self.model, self.run, self.story = _EMPTY_SITUATION.now, Model(), None, [f"{kind}, {switches}"]
        self._numbers = count(1)
        policy = Policy(
            optional=self.random.random() < 0.2,
            competitive=self.random.random() < 0.3,
            strategy=self.random.choice(["human", "first_success"]),
        )
        spec = Spec(
            source="issue" if kind == "issue" else "manifest",
            title="A task",
            body=self.fresh("text"),
            command="make" if kind == "shell" else None,
            policy=policy,
        )
        self.forge = Forge(spec, vouched=kind != "issue" or self.random.random() < 0.7)
        self.reached["queued"] += 1
        self.store(steering.queued("app", KEY, spec))

    @property
    def settings(self):
        return settings_for(self.switches)

    def fresh(self, name):
        return f"{name}{next(self._numbers)}"

    def luck(self, *possible):
        """Return which of the troubles that are possible here strikes, if any."""
        if (due := [each for each in possible if each in self.troubles]) and self.random.random() < self.odds:
            return self.random.choice(due)
        return None

    def step(self, transition, *args, **kwargs):
        """Bind all of a transition's arguments but the task, and count each use."""

        def apply(task):
            moved = transition(task, *args, **kwargs)
            self.reached[transition.__name__] += 1
            return moved

        return apply

    def store(self, move):
        self.task = move.stamped(self.now)
        self.story.append(f"  {move.message} -> {self.task.stage}, {self.task.hold_code}")
        self.reached[self.task.hold_code] += 1

    def apply(self, transition, *args, **kwargs):
        self.store(self.step(transition, *args, **kwargs)(self.task))

    def situation(self, task=None):
        tasks = {KEY: staged(task or self.task, self.settings)}
        return replace(_EMPTY_SITUATION, settings=self.settings, tasks=tasks, now=self.now)

    def shown(self, task=None):
        """Return the reason that `subsched status` gives."""
        return overview(self.situation(task))[0].reason or ""

    def wait(self):
        self.now += timedelta(minutes=10)
