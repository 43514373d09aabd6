"""Sums up each task's events, for the metrics."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.outcome import QUOTA_LIMITS, AgentState, Verdict
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.store.ledger import Event

_QUOTA = (*QUOTA_LIMITS, AgentState.PRESSURED_SESSION, AgentState.PRESSURED_WEEKLY)
_FAILED = (Verdict.FAILURE, Verdict.TIMEOUT)


@dataclass
class History:
    """The counts and times of one task, built up from its events in order."""

    attempted: bool = False
    inferred: bool = False
    """Whether it counts as attempted only because it was imported with a result."""
    implemented: bool = False
    autonomous: bool = False
    needed_human: bool = False
    prs: set[int] = field(default_factory=set)
    first_gate: bool | None = None
    sent_back: int = 0
    """How often its verdict has sent it back to the agent."""
    tokens: int | None = None
    switches: int = 0
    failure_switches: int = 0
    limits: int = 0
    """Calls that a quota limit ended."""
    failovers: int = 0
    """Calls that followed one of those."""
    continuations: int = 0
    """Failovers after which a call succeeded."""
    other_cooldowns: list[str] = field(default_factory=list)
    """The causes of its cooldowns other than quota."""
    stages: list[tuple[str, float]] = field(default_factory=list)
    waits: list[tuple[datetime, datetime]] = field(default_factory=list)
    _waiting: bool = False
    _undecided_failovers: int = 0
    _last_calls: dict[int | None, Event] = field(default_factory=dict)
    """The last agent call of each slot, because a competition's calls interleave."""

    def add(self, event: Event) -> None:
        if self._waiting and event.kind in ("started", "agent_call", "cancelled", "needs_human", "completed"):
            start, reset = self.waits.pop()
            self.waits.append((start, min(reset, event.at)))
            self._waiting = False
        match event.kind:
            case "imported":
                self._add_imported(event)
            case "agent_call":
                self._add_call(event)
            case "started":
                self.attempted = True
            case "sent_back":
                self.sent_back += 1
            case "needs_human":
                self.needed_human, self._undecided_failovers = True, 0
            case "pr_opened" | "completed" if self.attempted:
                self._deliver()
        if number := event.data.get("pr"):
            self.prs.add(number)
        if "passed" in event.data:
            self._add_stage(event)

    def _deliver(self) -> None:
        """Note that the work was delivered, and whether that took a person."""
        self.implemented, self.autonomous = True, self.autonomous or not self.needed_human

    def _add_stage(self, event: Event) -> None:
        """Note a finished stage's time, and the result of the task's first gate."""
        stage, passed = event.data["stage"], event.data["passed"]
        self.stages.append((stage, event.data["seconds"]))
        failed = event.kind == "gate_failed" or event.data.get("hold") == HoldCode.GATE_FAILED
        passed = passed or event.kind == "sent_back"  # by its verdict, after its gate has passed
        if stage == Stage.VERIFICATION and self.first_gate is None and (passed or failed):
            self.first_gate = passed

    def _add_call(self, event: Event) -> None:
        """Note an agent call's tokens and limit, and whether it took over from another call."""
        call, last = event.data, self._last_calls.get(event.data.get("slot"))
        self._last_calls[call.get("slot")] = event
        if call["tokens"] is not None:
            self.tokens = (self.tokens or 0) + call["tokens"]
        if last and last.data["agent"] != call["agent"] and last.data["outcome"] in (*_FAILED, Verdict.UNAVAILABLE):
            self.switches += 1
            self.failure_switches += last.data["outcome"] in _FAILED
        if last and last.data.get("rest") in _QUOTA:
            self.failovers += 1
            self._undecided_failovers += 1
        if call["outcome"] == Verdict.SUCCESS:
            self.continuations, self._undecided_failovers = self.continuations + self._undecided_failovers, 0
        elif call.get("rest") in _QUOTA:
            self.limits += 1
            self.waits.append((event.at, datetime.fromisoformat(call["until"]) if call["until"] else event.at))
            self._waiting = True
        elif call.get("rest"):
            self.other_cooldowns.append(call["rest"])

    def _add_imported(self, event: Event) -> None:
        """Take over agent-scheduler's counts for the task, by its rules, so that the figures survive the move."""
        old = event.data
        has_result = bool(old["pr"]) or old["status"] == "COMPLETE"
        self.attempted, self.inferred = old["attempted"] or has_result, has_result and not old["attempted"]
        if has_result:
            self._deliver()
        self.needed_human = old["status"] == "NEEDS_HUMAN"
        self.limits += old["capacity_events"]
        self.switches += old["agent_switches"]
        self.failovers += old["capacity_events"]
        self.continuations += 0 if old["status"] in ("NEEDS_HUMAN", "FAILED") else old["capacity_events"]


def histories(events: Iterable[Event]) -> dict[str, History]:
    """Return the history of each task that has an event, by key."""
    found: dict[str, History] = defaultdict(History)
    for event in events:
        if event.key:
            found[event.key].add(event)
    return dict(found)
