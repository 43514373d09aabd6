"""Runs `verification.commands` on a clean checkout of one commit."""

import shlex
import time
from dataclasses import dataclass

from subsched_dagster.forges.base import Base
from subsched_dagster.sandbox.base import Command, Exit, Listener
from subsched_dagster.sandbox.output import Tail
from subsched_dagster.stages.context import Context
from subsched_dagster.workspace import files

OUTPUT_TAIL = 8000


@dataclass(frozen=True)
class Trial:
    command: str
    ended: Exit
    output: str
    seconds: float

    def __str__(self) -> str:
        return f"`{self.command}` {self.ended}"


def run_gate(context: Context, commit: str, base: Base) -> list[Trial]:
    """Stops at the first command that fails."""
    project = context.project
    checkout = project.workspace(context.task.key).path.with_suffix(".gate")
    files.remove(checkout)
    trials: list[Trial] = []
    try:
        project.repository.clone(checkout, context.task.branch, commit, base.name, base.commit)
        for line in project.settings.verification.commands:
            timeout = project.settings.verification.timeout_seconds
            command = Command(tuple(shlex.split(line)), checkout, context.owner, timeout, env={"CI": "true"})
            trials.append(_try(context, line, command))
            if not trials[-1].ended.ok:
                break
    finally:
        files.remove(checkout)
    return trials


def _try(context: Context, line: str, command: Command) -> Trial:
    output, journal, started = Tail(OUTPUT_TAIL), context.journal, time.monotonic()

    def receive(chunk: bytes) -> None:
        output.feed(chunk)
        journal.write(chunk)

    journal.say(f"$ {line}")
    ended = context.project.sandbox.run(command, Listener(receive, receive, journal.say, context.claim.should_stop))
    trial = Trial(line, ended, str(output), time.monotonic() - started)
    journal.say(f"{trial} after {trial.seconds:.1f} s")
    return trial
