"""Keeps a finished call's outcome in a file until its stage's result is stored.

Whatever breaks in between, such as a kill, an outage or a locked store, the next pass goes on from that outcome, and
no agent is called again on its own finished work.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from subsched_dagster.lifecycle.outcome import Outcome, Verdict
from subsched_dagster.lifecycle.record import Record
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.stages.context import Context
from subsched_dagster.workspace import files, notes


class FinishedCall(Record):
    request: str
    """A digest of all that was asked, so that it answers no other request."""
    agent: str | None
    outcome: Outcome
    plan: str = ""


def keep(context: Context, outcome: Outcome, workspace: Path) -> bool:
    """Returns whether it is kept. Only a result or a question is worth keeping."""
    if outcome.verdict not in (Verdict.SUCCESS, Verdict.NEEDS_HUMAN):
        return False
    plan = files.read_text(workspace, notes.plan_path(context.task.key)) if context.task.stage is Stage.PLAN else ""
    call = FinishedCall(request=_request(context), agent=context.claim.agent, outcome=outcome, plan=plan or "")
    _path(context).write_text(call.model_dump_json(), encoding="utf-8")
    return True


def recall(context: Context) -> FinishedCall | None:
    """Return the call that has answered this request already. Its agent then stands for the one that is leased."""
    with suppress(FileNotFoundError, ValidationError):  # a kill may have cut the file short
        call = FinishedCall.model_validate_json(_path(context).read_bytes())
        if call.request == _request(context):
            context.claim.agent = call.agent
            context.journal.say(f"Going on from what {call.agent or 'the command'} had finished")
            return call
    return None


def forget(context: Context) -> None:
    for path in _path(context).parent.glob("*.call"):
        path.unlink(missing_ok=True)


def _request(context: Context) -> str:
    task = context.task
    asked = (task.results, task.stage, task.text, task.spec.command, task.feedback, task.notes)
    return hashlib.sha256(ascii(asked).encode()).hexdigest()


def _path(context: Context) -> Path:
    return context.workspace.path.with_suffix(".call")
