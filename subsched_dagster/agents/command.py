"""A `command` agent, which plugs in any tool, and the shell that runs a manifest's commands."""

import json
from datetime import UTC, datetime
from typing import Literal, get_args

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from subsched_dagster.agents.base import MAX_SUMMARY, Invocation, Observer
from subsched_dagster.agents.reply import ReviewReply, says_no_retry, with_reply, with_words
from subsched_dagster.lifecycle.outcome import AgentState, Cooldown, Outcome, Reading, Verdict, Window, unavailable
from subsched_dagster.sandbox.base import Exit
from subsched_dagster.text import head, one_line, printable


class _ResultLine(BaseModel):
    """The JSON object with which a `command` agent may end its output."""

    result: Literal["pass", "failure", "needs_human", "capacity"]
    summary: str | None = None
    title: str | None = None
    reply: str | None = None
    reset_at: datetime | None = None


class _Quota(BaseModel):
    used_percentage: float = Field(ge=0, le=100)
    reset_at: AwareDatetime | None = None


class _QuotaLine(BaseModel):
    """The JSON object with which a `command` agent may say, on any line, how much of its quota is used."""

    quota: _Quota


class Shell:
    """Runs a manifest task's command, which succeeds if it exits with 0."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self._last_line = ""
        self._permanent = False

    def invocation(self) -> Invocation:
        return self._invocation

    @property
    def finished(self) -> bool:
        return False

    def read(self, line: str, observer: Observer) -> None:
        self._last_line = line
        self._permanent |= says_no_retry(line)
        observer.say(line)

    def read_aside(self, line: str, observer: Observer) -> bool:
        self._permanent |= says_no_retry(line)
        return False

    def outcome(self, ended: Exit, errors: str) -> Outcome:
        if ended.ok:
            return Outcome(verdict=Verdict.SUCCESS, summary=head(printable(self._last_line), MAX_SUMMARY))
        summary = f"{ended}: {errors or one_line(self._last_line)}".strip(": ")
        return Outcome(verdict=Verdict.FAILURE, summary=summary, permanent=self._permanent)


class CommandAgent(Shell):
    """Runs any tool as an agent. Its last line of output may give a result, or the verdict of a review."""

    def __init__(self, invocation: Invocation, review: bool) -> None:
        super().__init__(invocation)
        self._review = review

    @property
    def finished(self) -> bool:
        if self._review and with_reply(Outcome(verdict=Verdict.SUCCESS), self._last_line, ReviewReply).review:
            return True
        return _result_in(self._last_line) in get_args(_ResultLine.model_fields["result"].annotation)

    def read(self, line: str, observer: Observer) -> None:
        try:
            quota = _QuotaLine.model_validate_json(line).quota
        except ValidationError:
            super().read(line, observer)
        else:
            window = Window(weekly=False, used=quota.used_percentage, resets_at=quota.reset_at)
            observer.measure(Reading(at=datetime.now(UTC), windows=(window,)))

    def outcome(self, ended: Exit, errors: str) -> Outcome:
        outcome = self._result(ended, errors)
        if self._review and outcome.verdict is Verdict.SUCCESS:
            return with_reply(outcome, self._last_line, ReviewReply)
        return outcome

    def _result(self, ended: Exit, errors: str) -> Outcome:
        if _result_in(self._last_line) is None:
            return super().outcome(ended, errors)
        try:
            reply = _ResultLine.model_validate_json(self._last_line)
        except ValidationError as error:
            fault = error.errors()[0]
            return Outcome(verdict=Verdict.FAILURE, summary=f"its last line is no valid result: {fault['msg']}")
        summary = head(printable(reply.summary or ""), MAX_SUMMARY)
        if reply.result == "capacity":
            until = reply.reset_at.replace(tzinfo=reply.reset_at.tzinfo or UTC) if reply.reset_at else None
            cooldown = Cooldown(
                state=AgentState.COOLDOWN_SESSION, reason=one_line(summary) or "out of quota", until=until
            )
            return unavailable(cooldown)
        if reply.result == "pass" and not ended.ok:
            return Outcome(verdict=Verdict.FAILURE, summary=f"reported a pass, but {ended}")
        outcome = Outcome(verdict=Verdict(reply.result), permanent=self._permanent)
        return with_words(outcome, summary, reply.title, reply.reply)


def _result_in(line: str) -> object:
    """Return the `result` of a line that is a JSON object, or else None."""
    try:
        reply = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return reply.get("result") if isinstance(reply, dict) else None
