"""One agent call or shell task, in the sandbox."""

from pathlib import Path

from subsched_dagster.agents.base import Agent
from subsched_dagster.agents.claude import Claude
from subsched_dagster.agents.command import CommandAgent, Shell
from subsched_dagster.core.outcome import AgentState, Outcome, Rest, Verdict
from subsched_dagster.errors import InvalidInput
from subsched_dagster.sandbox.base import Command, Ending, Listener
from subsched_dagster.sandbox.output import Lines, Tail
from subsched_dagster.stages.context import Context


def call(context: Context, prompt: str, cache: Path) -> Outcome:
    outcome = _run(context, _agent(context), prompt, cache)
    if outcome.rest and context.claim.agent:
        with context.project.write() as ledger:
            ledger.put_capacity(ledger.capacity(context.claim.agent).refused(outcome.rest, ledger.now))
    return outcome


def _agent(context: Context) -> Agent:
    settings, name = context.project.settings, context.claim.agent
    if name is None:
        assert context.task.spec.command
        return Shell(("sh", "-c", context.task.spec.command))
    if command := settings.agents[name].command:
        return CommandAgent(command)
    return Claude(settings.isolation.auth.claude)


def _run(context: Context, agent: Agent, prompt: str, cache: Path) -> Outcome:
    task, journal, limits = context.task, context.journal, context.project.settings.execution
    try:
        invocation = agent.invocation()
    except InvalidInput as error:
        rest = Rest(state=AgentState.AUTH_ERROR, reason=str(error))
        return Outcome(verdict=Verdict.UNAVAILABLE, summary=rest.reason, rest=rest)

    def redacted(line: str) -> str:
        return line.replace(invocation.credential.value, "[credential]") if invocation.credential else line

    def complain(line: str) -> None:
        errors.feed(f"{redacted(line)}\n".encode())
        journal.relay(redacted(line))

    errors, isolation = Tail(400), context.project.settings.isolation
    stdout, stderr = Lines(lambda line: agent.read(redacted(line), journal.relay)), Lines(complain)
    place = {"SUBSCHED_TASK": task.key, "SUBSCHED_STAGE": str(task.stage), "SUBSCHED_SLOT": str(context.claim.slot)}
    command = Command(
        argv=invocation.argv,
        workspace=context.project.workspace(task.key).path,
        owner=context.owner,
        timeout=min(limits.agent_timeout_seconds, limits.max_task_runtime - task.counters.runtime_seconds),
        stdin=prompt.encode(errors="replace"),
        env={**invocation.env, **place},
        credential=invocation.credential,
        hosts=(*invocation.hosts, *isolation.allow_hosts) or (() if isolation.network else None),
        cache=cache,
    )
    ended = context.project.sandbox.run(
        command, Listener(stdout.feed, stderr.feed, journal.say, context.claim.should_stop)
    )
    stdout.flush()
    stderr.flush()
    if ended.ending is Ending.STOPPED:
        return Outcome(verdict=Verdict.STOPPED)
    if ended.ending is Ending.TIMED_OUT:
        return Outcome(verdict=Verdict.TIMEOUT, summary=f"timed out after {command.timeout:.0f} s")
    return agent.outcome(ended, str(errors))
