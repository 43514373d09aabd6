"""Runs Claude Code for one call. The outcome comes from the CLI's own result fields, never from the agent's text."""

import json

from pydantic import ValidationError

from subsched_dagster.agents.base import MAX_SUMMARY, Invocation, Observer
from subsched_dagster.agents.claude.errors import trouble_of, trouble_of_complaint, trouble_of_retry
from subsched_dagster.agents.claude.hosts import CALL_HOSTS
from subsched_dagster.agents.claude.limits import RateLimit, limit_cooldown
from subsched_dagster.agents.claude.stream import Message, StreamLine
from subsched_dagster.agents.reply import ReplyType, WorkerReply, reply_schema, with_reply
from subsched_dagster.agents.troubles import cooldown_for
from subsched_dagster.lifecycle.outcome import AgentState, Cooldown, Outcome, Verdict
from subsched_dagster.sandbox.base import Credential, Exit
from subsched_dagster.text import head, one_line, printable

# These tools put work off until after the result, or do it outside the workspace's tree.
_DISALLOWED = (
    *("Workflow", "Monitor", "ScheduleWakeup", "CronCreate", "RemoteTrigger", "EnterWorktree"),
    *("Agent(isolation:worktree)", "Agent(isolation:remote)"),
)
# With no setting sources, a repository cannot give the CLI an API key, a base URL, hooks or MCP servers.
# `instructions.py` brings in what it may give.
_ARGV = (
    *("claude", "--print", "--output-format", "stream-json", "--verbose"),
    *("--setting-sources", "", "--strict-mcp-config", "--permission-mode", "bypassPermissions"),
    *("--disallowedTools", ",".join(_DISALLOWED)),
)
FLAGS = (*(word for word in _ARGV if word.startswith("--")), "--json-schema", "--model", "--effort")
_ENV = {
    "CLAUDE_CODE_MAX_RETRIES": "3",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # Subagents and commands end before the turn does. If one still runs, the CLI must not drop it and report success.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "0",
    "CLAUDE_CODE_STARTUP_FAILURE_RESULTS": "1",  # a refusal to start comes as a result, with its reason
    "IS_SANDBOX": "1",  # or it refuses to work when the operator is root
}


class Claude:
    def __init__(
        self, login: Credential, model: str | None = None, effort: str | None = None, reply: ReplyType = WorkerReply
    ) -> None:
        self._reply = reply
        self._login, self._asked_model, self._effort = login, model, effort
        self._model: str | None = None
        self._limit = RateLimit()
        self._last_message: StreamLine | None = None
        self._retry: StreamLine | None = None
        self._subagents: set[str] = set()
        self._result: StreamLine | None = None

    @property
    def finished(self) -> bool:
        return self._result is not None

    def invocation(self) -> Invocation:
        options = {"--json-schema": reply_schema(self._reply), "--model": self._asked_model, "--effort": self._effort}
        words = (word for flag, value in options.items() if value for word in (flag, value))
        return Invocation((*_ARGV, *words), _ENV, (self._login,), CALL_HOSTS)

    def read_aside(self, line: str, observer: Observer) -> bool:
        return False

    def read(self, line: str, observer: Observer) -> None:
        try:
            parsed = StreamLine.model_validate_json(line)
        except ValidationError:
            return
        self._follow(parsed)
        if parsed.subtype == "init":
            self._model = parsed.model
            observer.say(f"Claude Code started with {parsed.model}")
            if parsed.key_source != "none":
                observer.halt(
                    Cooldown(state=AgentState.DISABLED_BILLING, reason=f"it uses an API key ({parsed.key_source})")
                )
        elif parsed.subtype == "api_retry":
            observer.say(f"Retrying after an API error: {parsed.error}")
        elif parsed.rate_limit_info:
            self._limit = parsed.rate_limit_info
            observer.measure(self._limit.reading)
        elif isinstance(parsed.message, Message) and isinstance(parsed.message.content, list):
            for block in parsed.message.content:
                if block.activity and (parsed.type == "assistant" or block.is_error):
                    observer.say(block.activity)

    def outcome(self, ended: Exit, errors: str) -> Outcome:
        if not (result := self._result):
            lack = "before its subagent had finished" if self._subagents else "with no result"
            outcome = Outcome(verdict=Verdict.FAILURE, summary=f"{ended} {lack}: {errors}", model=self._model)
            cooldown = self._cooldown_without_result(errors)
            return (
                outcome.but(verdict=Verdict.UNAVAILABLE, summary=cooldown.reason, cooldown=cooldown)
                if cooldown
                else outcome
            )
        said = head(printable(result.said), MAX_SUMMARY)
        tokens = sum(result.usage.model_dump().values()) if result.usage else None
        outcome = Outcome(verdict=Verdict.SUCCESS, summary=said, model=self._model, tokens=tokens)
        if result.failed:
            cooldown = self._cooldown(result, one_line(said, 300))
            return outcome.but(verdict=Verdict.UNAVAILABLE if cooldown else Verdict.FAILURE, cooldown=cooldown)
        return with_reply(outcome, json.dumps(result.structured_output), self._reply)

    def _follow(self, line: StreamLine) -> None:
        """Track whether the call has its result. A success is final only if no subagent runs and no work follows."""
        if line.type == "result":
            self._result = line
        elif line.subtype == "api_retry":
            self._retry = line
        elif line.subtype == "background_tasks_changed":
            self._subagents = {task.task_id for task in line.tasks if task.is_agent}
        elif line.subtype == "task_started" and line.is_agent and line.is_backgrounded is not False:
            self._subagents.add(line.task_id)
        elif line.subtype == "task_notification":
            self._subagents.discard(line.task_id)
        elif line.type == "assistant" or line.subtype == "init":
            self._retry = None
            if not line.parent_tool_use_id:
                self._last_message, self._result = line, None
        if self._result and not self._result.failed and (self._subagents or line.type == "assistant"):
            self._result = None

    def _cooldown(self, result: StreamLine, reason: str) -> Cooldown | None:
        """Return the cooldown that a failed result calls for, or None if the failure is the task's."""
        last = self._last_message or result
        if result.api_error == "usage_limit_reached" or result.terminal_reason == "five_hour_line_reached":
            # The refusal's own record comes first: the last event may be about a subagent's model.
            limit = (last.api_error_params and last.api_error_params.rate_limit_info) or self._limit
            return limit_cooldown(limit, reason, self._asked_model)
        return cooldown_for(trouble_of(result, last.error, self._asked_model), reason, "claude", self._asked_model)

    def _cooldown_without_result(self, errors: str) -> Cooldown | None:
        """Return the cooldown that the last API error or standard error calls for, when no result came."""
        if retry := self._retry:
            reason = f"it was still retrying after an API error: {retry.error_status or 'no response'}"
            return cooldown_for(trouble_of_retry(retry), reason, "claude", self._asked_model)
        if (last := self._last_message) and last.error:  # it died between an API error and the result that repeats it
            return self._cooldown(last, f"it ended after an API error: {one_line(str(last.error))}")
        cooldowns = (
            cooldown_for(trouble_of_complaint(line), line, "claude", self._asked_model) for line in errors.splitlines()
        )
        return next(filter(None, cooldowns), None)
