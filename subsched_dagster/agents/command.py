"""A `command` agent, which plugs in any tool, and the shell that runs a manifest's commands."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, ValidationError

from subsched_dagster.agents.base import MAX_SUMMARY, Invocation
from subsched_dagster.core.outcome import AgentState, Outcome, Rest, Verdict
from subsched_dagster.sandbox.base import Exit
from subsched_dagster.text import head, one_line, printable


class Reply(BaseModel):
    result: Literal["pass", "failure", "needs_human", "capacity"]
    summary: str | None = None
    reset_at: datetime | None = None


class Shell:
    def __init__(self, argv: tuple[str, ...]) -> None:
        self._argv = argv
        self._last_line = ""

    def invocation(self) -> Invocation:
        return Invocation(self._argv)

    def read(self, line: str, say: Callable[[str], None]) -> None:
        self._last_line = line
        say(line)

    def outcome(self, ended: Exit, errors: str) -> Outcome:
        if ended.ok:
            return Outcome(verdict=Verdict.PASS, summary=head(printable(self._last_line), MAX_SUMMARY))
        return Outcome(verdict=Verdict.FAILURE, summary=f"{ended}: {errors or one_line(self._last_line)}".strip(": "))


class CommandAgent(Shell):
    def outcome(self, ended: Exit, errors: str) -> Outcome:
        if not _has_result(self._last_line):
            return super().outcome(ended, errors)
        try:
            reply = Reply.model_validate_json(self._last_line)
        except ValidationError as error:
            fault = error.errors()[0]
            return Outcome(verdict=Verdict.FAILURE, summary=f"its last line is no valid result: {fault['msg']}")
        summary = head(printable(reply.summary or ""), MAX_SUMMARY)
        if reply.result == "capacity":
            until = reply.reset_at.replace(tzinfo=reply.reset_at.tzinfo or UTC) if reply.reset_at else None
            rest = Rest(state=AgentState.COOLDOWN_SESSION, reason=one_line(summary) or "out of quota", until=until)
            return Outcome(verdict=Verdict.UNAVAILABLE, summary=rest.reason, rest=rest)
        if reply.result == "pass" and not ended.ok:
            return Outcome(verdict=Verdict.FAILURE, summary=f"reported a pass, but {ended}")
        return Outcome(verdict=Verdict(reply.result), summary=summary)


def _has_result(line: str) -> bool:
    try:
        reply = json.loads(line)
    except (ValueError, RecursionError):
        return False
    return isinstance(reply, dict) and "result" in reply
