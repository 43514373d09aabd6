"""Makes one agent call, or runs one shell task, in the sandbox, and watches it for silence, limits and paid use."""

import time
from datetime import UTC, datetime
from pathlib import Path

from subsched_dagster.agents.base import Agent
from subsched_dagster.agents.troubles import THIS_PROJECT
from subsched_dagster.config.providers import steers_an_agent
from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle import recovery
from subsched_dagster.lifecycle.outcome import (
    QUOTA_LIMITS,
    AgentState,
    Cooldown,
    Outcome,
    Reading,
    Verdict,
    unavailable,
)
from subsched_dagster.lifecycle.stages import REVIEWS, Stage
from subsched_dagster.sandbox.base import Command, Ending, Exit, Listener, blanked
from subsched_dagster.sandbox.output import Lines, Tail
from subsched_dagster.scheduling.capacity import project_scope
from subsched_dagster.stages.calls import finished_call
from subsched_dagster.stages.calls.instructing import instructed
from subsched_dagster.stages.calls.readiness import agents_without_login
from subsched_dagster.stages.context import Context, Result
from subsched_dagster.workspace import files, notes

GRACE_SECONDS = 10
"""How long an agent that has given its result may be silent before it is ended."""
_PRESSURES = (AgentState.PRESSURED_SESSION, AgentState.PRESSURED_WEEKLY)


def call(context: Context, agent: Agent, prompt: str, workspace: Path, cache: Path, base: Base) -> Outcome:
    files.remove_git_locks(workspace)
    watch = _Watch(context, agent)
    with instructed(context, _command(context, agent, prompt, workspace, cache), base) as command:
        if context.claim.agent:
            context.claim.unsaved_calls.add(context.claim.slot)
        outcome = watch.run(command)
    if finished_call.keep(context, outcome, workspace):
        context.claim.unsaved_calls.discard(context.claim.slot)
    if name := context.claim.agent:
        with context.project.store.write() as ledger:
            capacity = ledger.capacity(name)
            if outcome.cooldown and outcome.cooldown.state not in _PRESSURES:  # those follow from the stored reading
                capacity = ledger.refuse(context.project.name, name, outcome.cooldown)
            elif outcome.verdict is not Verdict.STOPPED:
                ledger.put_capacity(capacity.answered())
            facts = {"agent": name, "outcome": outcome.verdict, "tokens": outcome.tokens, "seconds": watch.seconds}
            facts["slot"] = context.claim.slot
            if outcome.cooldown:
                until = (capacity.cooldown_at(ledger.now, outcome.cooldown.scope) or outcome.cooldown).until
                facts |= {"rest": outcome.cooldown.state, "until": until.isoformat() if until else None}
            ledger.record(context.project.name, "agent_call", f"{name}: {outcome.verdict}", context.task.key, **facts)
    return outcome


def unfinished(context: Context, outcome: Outcome, *, progressed: bool, switched: bool) -> Result:
    """Return the stage's result for a call that has not succeeded."""
    name, idle_switch = context.claim.agent, switched and not progressed
    settings = context.project.settings.without_agents(agents_without_login(context.project.settings))
    cut_off = outcome.cooldown is not None and outcome.cooldown.state not in (*QUOTA_LIMITS, *_PRESSURES)
    return Result(
        lambda task: recovery.call_failed(task, outcome, name, settings, datetime.now(UTC), idle_switch=idle_switch),
        symptom=f"{name}: {outcome.summary}" if name and outcome.verdict is Verdict.FAILURE else None,
        spends_runtime=progressed or outcome.verdict is not Verdict.UNAVAILABLE,
        broke_off=outcome.verdict is Verdict.KILLED,
        cut_off=cut_off and bool(outcome.tokens) and not progressed,
    )


def _command(context: Context, agent: Agent, prompt: str, workspace: Path, cache: Path) -> Command:
    task, invocation = context.task, agent.invocation()
    assert task.stage
    limits, isolation = context.project.settings.execution, context.project.settings.isolation
    place = {
        "SUBSCHED_TASK": task.key,
        "SUBSCHED_STAGE": task.stage.role,
        "SUBSCHED_SLOT": str(context.claim.slot or 1),
    }
    stated = task.spec.policy.timeout_ms if task.stage in (Stage.IMPLEMENTATION, Stage.REVISION) else None
    allowed = stated / 1000 if stated else limits.agent_timeout_seconds
    gate, is_networked = context.project.settings.verification, isolation.network or isolation.private_hosts
    # Tests may want a made-up API key, which the agent itself must never use.
    for_tests = {name: value for name, value in gate.env.items() if not (context.claim.agent and steers_an_agent(name))}
    return Command(
        argv=invocation.argv,
        workspace=workspace,
        owner=context.owner,
        timeout=min(allowed, limits.max_task_runtime - task.counters.runtime_seconds),
        stdin=prompt.encode(errors="replace"),
        env={**for_tests, **invocation.env, **place},
        credentials=invocation.credentials,
        hosts=(*invocation.hosts, *isolation.allow_hosts) or (() if is_networked else None),
        services=gate.services,
        cache=cache,
        read_only=task.stage in REVIEWS,
        writable=(notes.REVIEWS,) if task.stage in REVIEWS else (),
    )


class _Watch:
    """Reads a running call's output, and stops the call when it must. A laptop's sleep does not count as silence."""

    def __init__(self, context: Context, agent: Agent) -> None:
        self._context, self._agent = context, agent
        self._errors = Tail(400)
        self._started = self._heard_at = time.monotonic()
        self._finished_at: float | None = None
        self._fell_silent = False
        self._cut_short: Outcome | None = None

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._started, 1)

    def run(self, command: Command) -> Outcome:
        stdout, stderr = (
            Lines(lambda line: self._read(blanked(line, command.credentials))),
            Lines(lambda line: self._complain(blanked(line, command.credentials))),
        )
        listener = Listener(
            lambda chunk: self._hear(stdout, chunk),
            lambda chunk: self._hear(stderr, chunk),
            self._context.journal.say,
            self._should_stop,
            waiting=lambda: self._hear(stdout, b""),
        )
        ended = self._context.sandbox.run(command, listener)
        stdout.flush()
        stderr.flush()
        outcome = self._outcome(ended, command.timeout)
        if outcome.cooldown and outcome.cooldown.scope == THIS_PROJECT:
            return outcome.but(cooldown=outcome.cooldown.but(scope=project_scope(self._context.project.name)))
        return outcome

    def _outcome(self, ended: Exit, timeout: float) -> Outcome:
        if self._cut_short:
            return self._cut_short
        if ended.ending is not Ending.EXITED and self._result_stands:
            ended = Exit(Ending.EXITED, 0)
        if ended.ending is Ending.STOPPED:
            return Outcome(verdict=Verdict.STOPPED)
        if ended.ending is Ending.TIMED_OUT:
            return self._timed_out(f"timed out after {round(timeout, 1):g} s")
        if self._context.claim.agent and ended.killed and not self._agent.finished:
            return Outcome(verdict=Verdict.KILLED)
        return self._agent.outcome(ended, str(self._errors))

    def _timed_out(self, summary: str) -> Outcome:
        """Return a timeout, unless the CLI spent the time trying to reach its provider."""
        so_far = self._agent.outcome(Exit(Ending.TIMED_OUT), "")
        return (
            so_far if so_far.cooldown else Outcome(verdict=Verdict.TIMEOUT, summary=summary, permanent=so_far.permanent)
        )

    @property
    def _result_stands(self) -> bool:
        """Whether the result that the agent has printed is its last word. One that kept printing was still at work."""
        if self._finished_at is None:
            return False
        return self._fell_silent or self._heard_at - self._finished_at <= GRACE_SECONDS

    def say(self, text: str) -> None:
        self._context.journal.relay(text)

    def measure(self, reading: Reading) -> None:
        project, name = self._context.project, self._context.claim.agent
        assert name
        if reading.paying:
            self.halt(Cooldown(state=AgentState.DISABLED_BILLING, reason="the account has begun paid usage"))
        if not reading.windows:
            return
        reserve = project.settings.agents[name].reserve
        with project.store.write() as ledger:
            capacity = ledger.capacity(name).but(reading=reading)
            pressure = capacity.pressure(reserve, ledger.now)
            ledger.put_capacity(capacity if pressure or capacity.cooldown_at(ledger.now) else capacity.answered())
        # At the real limit the provider refuses by itself, and says which limit it is.
        refused_anyway = not reading.can_overflow and any(window.used >= 100 for window in reading.windows)
        if pressure and not refused_anyway and not self._agent.finished:
            self.halt(pressure)

    def halt(self, cooldown: Cooldown) -> None:
        if self._cut_short is None or cooldown.state is AgentState.DISABLED_BILLING:
            self._cut_short = unavailable(cooldown)
        if cooldown.state is AgentState.DISABLED_BILLING and (name := self._context.claim.agent):
            with self._context.project.store.write() as ledger:  # now, so that no kill or outage can lose it
                ledger.refuse(self._context.project.name, name, cooldown)

    def _hear(self, lines: Lines, chunk: bytes) -> None:
        self._heard_at = time.monotonic()
        lines.feed(chunk)

    def _read(self, line: str) -> None:
        self._agent.read(line, self)
        self._finished_at = (self._finished_at or time.monotonic()) if self._agent.finished else None

    def _complain(self, line: str) -> None:
        if not self._agent.read_aside(line, self):
            self._errors.feed(f"{line}\n".encode())
            self.say(line)

    def _should_stop(self) -> bool:
        now, patience = time.monotonic(), self._context.project.settings.execution.agent_idle_seconds
        if self._finished_at:
            self._fell_silent = now - self._heard_at > GRACE_SECONDS
            return self._fell_silent or bool(self._cut_short) or self._context.claim.should_stop()
        if self._context.claim.agent and now - self._heard_at > patience and not self._cut_short:
            self._cut_short = self._timed_out(f"printed nothing for {patience} s")
        return bool(self._cut_short) or self._context.claim.should_stop()
