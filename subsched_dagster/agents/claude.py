"""Claude Code. Outcomes come from the CLI's own result fields, never from the agent's text."""

import json
import re
from pathlib import Path

from pydantic import ValidationError

from subsched_dagster.agents.base import MAX_SUMMARY, Invocation, Metered, NotLoggedIn, Observer
from subsched_dagster.agents.claude_errors import trouble_of, trouble_of_complaint, trouble_of_retry
from subsched_dagster.agents.claude_stream import Line, Message, RateLimit
from subsched_dagster.agents.reply import Asked, WorkerReply, reply_schema, with_reply
from subsched_dagster.agents.troubles import rest_for
from subsched_dagster.errors import InvalidInput
from subsched_dagster.lifecycle.outcome import AgentState, Cooldown, Outcome, Verdict
from subsched_dagster.sandbox.base import Credential, Exit
from subsched_dagster.sandbox.credentials import read_secret
from subsched_dagster.scheduling.capacity import model_scope
from subsched_dagster.text import head, one_line, printable

HOSTS = ("api.anthropic.com",)
TOKEN_FILE = "oauth-token"
# With no setting sources, a repository cannot give the CLI an API key, a base URL, hooks or MCP servers.
# These put work off until after the result, or do it outside the workspace's tree.
_DISALLOWED = (
    *("Workflow", "Monitor", "ScheduleWakeup", "CronCreate", "RemoteTrigger", "EnterWorktree"),
    *("Agent(isolation:worktree)", "Agent(isolation:remote)"),
)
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


def credential(folder: Path | None) -> Credential:
    if not folder or not folder.exists() or not (token := read_secret(folder, TOKEN_FILE)):
        raise NotLoggedIn(f"claude has no {TOKEN_FILE} in isolation.auth.claude; run `subsched login claude`")
    if not re.fullmatch(r"[!-~]+", token):
        raise InvalidInput(f"{folder / TOKEN_FILE} must hold the token that `claude setup-token` prints, on one line")
    if token.startswith(("sk-ant-api", "sk-ant-admin")):
        raise Metered(f"{folder / TOKEN_FILE} holds an API key, which is billed per token; run `subsched login claude`")
    return Credential("CLAUDE_CODE_OAUTH_TOKEN", token)


class Claude:
    def __init__(
        self, login: Credential, model: str | None = None, effort: str | None = None, reply: Asked = WorkerReply
    ) -> None:
        self._reply = reply
        self._login, self._asked, self._effort = login, model, effort
        self._model: str | None = None
        self._limit = RateLimit()
        self._last_message: Line | None = None
        self._retry: Line | None = None
        self._subagents: set[str] = set()
        self._result: Line | None = None

    @property
    def finished(self) -> bool:
        return self._result is not None

    def invocation(self) -> Invocation:
        options = {"--json-schema": reply_schema(self._reply), "--model": self._asked, "--effort": self._effort}
        words = (word for flag, value in options.items() if value for word in (flag, value))
        return Invocation((*_ARGV, *words), _ENV, self._login, HOSTS)

    def read_aside(self, line: str, observer: Observer) -> bool:
        return False

    def read(self, line: str, observer: Observer) -> None:
        try:
            parsed = Line.model_validate_json(line)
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
            cooldown = self._rest_without_result(errors)
            return (
                outcome.but(verdict=Verdict.UNAVAILABLE, summary=cooldown.reason, cooldown=cooldown)
                if cooldown
                else outcome
            )
        said = head(printable(result.said), MAX_SUMMARY)
        tokens = sum(result.usage.model_dump().values()) if result.usage else None
        outcome = Outcome(verdict=Verdict.SUCCESS, summary=said, model=self._model, tokens=tokens)
        if result.failed:
            cooldown = self._rest(result, one_line(said, 300))
            return outcome.but(verdict=Verdict.UNAVAILABLE if cooldown else Verdict.FAILURE, cooldown=cooldown)
        return with_reply(outcome, json.dumps(result.structured_output), self._reply)

    def _follow(self, line: Line) -> None:
        """Tracks how far the work is. A success is final only if no subagent runs, and no work follows it."""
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

    def _rest(self, result: Line, reason: str) -> Cooldown | None:
        last = self._last_message or result
        if result.api_error == "usage_limit_reached" or result.terminal_reason == "five_hour_line_reached":
            # The refusal's own record comes first: the last event may be about a subagent's model.
            limit = (last.api_error_params and last.api_error_params.rate_limit_info) or self._limit
            kind, until = limit.rate_limit_type or "five_hour", limit.resets_at
            if state := {"five_hour": AgentState.COOLDOWN_SESSION, "seven_day": AgentState.COOLDOWN_WEEKLY}.get(kind):
                return Cooldown(state=state, reason=reason, until=until)
            if kind == "overage":  # a cap on paid usage, whose reset says nothing of when the plan has room again
                return Cooldown(state=AgentState.COOLDOWN_SESSION, reason=reason)
            return Cooldown(state=AgentState.COOLDOWN_MODEL, reason=reason, until=until, scope=model_scope(self._asked))
        return rest_for(trouble_of(result, last.error, self._asked), reason, "claude", self._asked)

    def _rest_without_result(self, errors: str) -> Cooldown | None:
        if retry := self._retry:
            reason = f"it was still retrying after an API error: {retry.error_status or 'no response'}"
            return rest_for(trouble_of_retry(retry), reason, "claude", self._asked)
        if (last := self._last_message) and last.error:  # it died between an API error and the result that repeats it
            return self._rest(last, f"it ended after an API error: {one_line(str(last.error))}")
        cooldowns = (rest_for(trouble_of_complaint(line), line, "claude", self._asked) for line in errors.splitlines())
        return next(filter(None, cooldowns), None)
