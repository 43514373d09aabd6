"""A competition: several attempts at one task, each in a numbered slot, and the choice of the best."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from statistics import fmean
from typing import Literal

from pydantic import Field

from subsched_dagster.config.competition import MIN_VOTERS, Competition, Strategy
from subsched_dagster.lifecycle.evidence import Evidence
from subsched_dagster.lifecycle.outcome import Outcome
from subsched_dagster.lifecycle.record import Record
from subsched_dagster.lifecycle.spec import Policy, Spec

_PASSES = 2


class Candidate(Record):
    """The attempt in one slot."""

    slot: int
    state: Literal["open", "succeeded", "failed", "stopped"] = "open"
    agent: str | None = None
    authors: tuple[str, ...] = ()
    """Every agent that has changed its workspace."""
    seeded: bool = False
    """Its workspace is a whole clone of the contest's base."""
    head: str | None = None
    changed: tuple[str, ...] = ()
    added: dict[str, Spec] = Field(default_factory=dict)
    outcome: Outcome | None = None
    """How its call ended. If the slot is still open, only its gate is left to run."""
    passes_gate: bool | None = None
    evidence: Evidence | None = None
    score: float | None = None
    """Higher is better."""
    verdict: str = ""
    """The score in words."""
    reported: bool = False
    """Its score is from a test report, which ranks above a mere count of commands."""
    kills: int = 0
    finished_at: datetime | None = None

    @property
    def standing(self) -> int:
        """Only those with the highest can win: a pass of the gate, then a failure, then a pass with weakened tests."""
        return 0 if self.evidence and self.evidence.verdict == "weakened" else _PASSES if self.passes_gate else 1

    @property
    def proof(self) -> int:
        """Breaks a tie of scores: a proven change is first, and one that had to edit tests is last."""
        return {"proven": 1, "changed": -1}.get(self.evidence.verdict, 0) if self.evidence else 0

    def reopened(self) -> "Candidate":
        """Return the slot as open again, for an agent to go on from its workspace."""
        return Candidate(slot=self.slot, agent=self.agent, authors=self.authors, seeded=self.seeded)


class Contest(Record):
    """What is stored of a competition."""

    strategy: Strategy
    base_name: str
    base: str
    candidates: tuple[Candidate, ...]
    awaits_judge: bool = False
    lost: bool = False
    """Every slot of the last round failed."""
    winner: int | None = None
    """The winner's slot."""
    why: str = ""
    """Why it has won."""

    @property
    def open(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.state == "open"]

    @property
    def successes(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if candidate.state == "succeeded"]

    @property
    def contenders(self) -> list[Candidate]:
        """The candidates that can win. A winner that fails the gate or weakens the tests is sent back as usual."""
        best = max((candidate.standing for candidate in self.successes), default=0)
        return [candidate for candidate in self.successes if candidate.standing == best]

    @property
    def cut_short(self) -> bool:
        """Whether there is a winner already, so that the open slots can stop."""
        return self.strategy == "first_success" and any(candidate.standing == _PASSES for candidate in self.successes)

    @property
    def renewable(self) -> bool:
        """Whether it can start again on a newer base, with no work lost."""
        return self.lost or not any(candidate.seeded for candidate in self.candidates)

    def slot(self, number: int) -> Candidate:
        return self.candidates[number - 1]

    def updated(self, *changed: Candidate) -> "Contest":
        by_slot = {candidate.slot: candidate for candidate in (*self.candidates, *changed)}
        return self.but(candidates=tuple(by_slot.values()))

    def reopened(self) -> "Contest":
        return self.updated(*(candidate.reopened() for candidate in self.candidates))

    def choice(self) -> tuple[Candidate, str]:
        """Return the winner, and why. If any contender lacks a score, the first to succeed wins."""
        contenders = sorted(self.contenders, key=lambda candidate: (candidate.finished_at, candidate.slot))
        if self.strategy == "first_success":
            return contenders[0], "it succeeded first"
        if len(contenders) == 1 and contenders[0].standing and not all(each.standing for each in self.successes):
            feat = "passes the gate without weakening" if contenders[0].passes_gate else "does not weaken"
            return contenders[0], f"it alone {feat} the tests"
        if len(contenders) == 1:
            return contenders[0], f"it alone {'passes the gate' if contenders[0].passes_gate else 'succeeded'}"
        if unscored := [candidate for candidate in contenders if candidate.score is None]:
            return contenders[0], f"it succeeded first, and {self.strategy} failed: {unscored[0].verdict}"
        best = max(contenders, key=lambda candidate: (candidate.reported, candidate.score or 0, candidate.proof))
        return best, f"{self.strategy}: {best.verdict}"


def format_of(policy: Policy, defaults: Competition) -> tuple[Strategy, int]:
    """Return how a task's winner is chosen, and how many slots it has."""
    strategy = policy.strategy or defaults.winner_selection
    least = MIN_VOTERS if strategy == "voting" else 2
    return strategy, policy.slots or max(defaults.slots or least, least)


def voted(
    candidates: Sequence[Candidate], trees: Mapping[int, str], lines: Mapping[int, frozenset[str]]
) -> list[Candidate]:
    """Score each candidate by how like the others its change is. `trees` and the changed `lines` are by slot.

    The distance is a metric, so a change that most of them made always scores highest.
    """
    if len(candidates) < MIN_VOTERS:
        return [each.but(score=None, verdict=f"fewer than {MIN_VOTERS} slots succeeded") for each in candidates]

    def likeness(one: int, other: int) -> float:
        shared = len(lines[one] & lines[other]) / max(len(lines[one] | lines[other]), 1)
        return 1 if trees[one] == trees[other] else shared / 2

    scores = {one: fmean(likeness(one, other) for other in trees if other != one) for one in trees}
    return [
        each.but(score=scores[each.slot], verdict=f"{scores[each.slot]:.0%} agreement with the others")
        if any(scores.values())
        else each.but(score=None, verdict="no two changes have a line in common")
        for each in candidates
    ]
