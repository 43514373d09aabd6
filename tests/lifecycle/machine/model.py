"""What people have approved and agents have spent, kept from what happened. It never looks at the task.

Agent calls are bounded between two acts of a person. Without a setback each stage calls an agent once (a competition,
once a slot), and each kind of setback has a limit in `LIMITS`. Only a success of a later step starts a count again, and
that step can be sent back only by a setback with a limit of its own. The setbacks in `UNLIMITED` are the exceptions.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from subsched_dagster.lifecycle.stages import Stage

AGENTS = ("one", "two")
EXECUTION = {
    "max_agent_failures": 2,
    "max_retries": 1,
    "max_agent_switches": 3,
    "max_verification_failures": 2,
    "max_review_cycles": 2,
    "max_ci_repairs": 2,
}
MAX_PLAN_REVISIONS = 2


class Limit(NamedTuple):
    most: int
    forgiven_by: tuple[str, ...] = ()


_NEW_ROUND = ("bot comments", "CI repair")
_ANSWERS = ("planned", "plan approved", "plan rejected", "implemented", "change approved", "change rejected")
LIMITS = {
    "fails": Limit(len(AGENTS) * EXECUTION["max_agent_failures"], (*_ANSWERS, *_NEW_ROUND)),
    "times out": Limit(EXECUTION["max_retries"] + 1, ("implemented",)),
    "command fails": Limit(EXECUTION["max_retries"] + 1, ("implemented",)),
    "idle switch": Limit(EXECUTION["max_agent_switches"]),
    "changes nothing": Limit(2),
    "slow": Limit(1, _NEW_ROUND),
    "killed": Limit(10, ("any result",)),
    "crashes": Limit(3, ("any result",)),
    "cut off": Limit(5, ("any work",)),
    "gate fails": Limit(EXECUTION["max_verification_failures"], ("gate passes", *_NEW_ROUND)),
    "conflict": Limit(2, ("gate passes",)),
    "plan rejected": Limit(MAX_PLAN_REVISIONS),
    "change rejected": Limit(EXECUTION["max_review_cycles"], ("change approved",)),
    "CI repair": Limit(EXECUTION["max_ci_repairs"]),
    "bot comments": Limit(11),
    "asks": Limit(1),
    "gives up": Limit(1),
}
UNLIMITED = (
    "quota",  # waiting for a reset is no failure
    "outage",  # only a call that the outage has cut off counts
    "stopped",  # by a cancellation or the end of a grant
    "base moves",  # the rebased patch may be another, which is reviewed again
)


@dataclass
class Model:
    cancelled: bool = False
    trusted_texts: set[str] = field(default_factory=set)
    was_read: bool = False
    """Whether the issue has been named, approved or found to be trusted before."""
    refused_text: str | None = None
    planned: bool = False
    worked: bool = False
    """Whether an agent, a command or a person has begun to write the change."""
    plan_approved: bool = False
    plan_awaits_person: bool = False
    reviewed: set[str] = field(default_factory=set)
    refused_change: str | None = None
    waived: set[str] = field(default_factory=set)
    gated: set[str] = field(default_factory=set)
    acted_on: set[str] = field(default_factory=set)
    """The comments, red commits and conflicts that have sent the task back."""
    setbacks: Counter[str] = field(default_factory=Counter)
    called: set[Stage] = field(default_factory=set)
    """The stages that have called an agent since the last setback."""

    def person_acts(self):
        self.setbacks.clear()
        self.called.clear()

    def agent_is_called(self, stage):
        assert stage not in self.called, f"{stage} calls an agent again, though nothing has gone wrong"
        self.called.add(stage)

    def happens(self, what):
        for setback, limit in LIMITS.items():
            if what in limit.forgiven_by:
                del self.setbacks[setback]
        if what in LIMITS or what in UNLIMITED:
            self.called.clear()
        if what in LIMITS:
            self.setbacks[what] += 1
            assert self.setbacks[what] <= LIMITS[what].most, f"{what!r} once too often with no person asked"

    def acts_on(self, *news):
        assert self.acted_on.isdisjoint(news), f"{news} has sent the task back before"
        self.acted_on.update(news)

    def plan_is_written(self, *, for_a_person):
        self.planned, self.plan_approved, self.plan_awaits_person = True, False, for_a_person

    def text_changes(self, *, for_a_person):
        """An approved plan is written again if the text changes before the work starts."""
        if self.plan_approved and not self.worked:
            self.plan_is_written(for_a_person=for_a_person)

    def operator_approves(self, shown):
        """An approval covers what the operator was shown."""
        if "without write access" in shown:
            self.trusted_texts.add(self.refused_text)
            self.was_read = True
        elif "its plan waits" in shown:
            self.plan_approved, self.plan_awaits_person = True, False
        elif "protected" in shown:
            self.waived.add(self.refused_change)
