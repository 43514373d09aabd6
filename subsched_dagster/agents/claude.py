"""Claude Code. Outcomes come from the CLI's own result fields, never from the agent's text."""

import json
import re
from pathlib import Path

from pydantic import ValidationError

from subsched_dagster.agents.base import MAX_SUMMARY, Invocation, Metered, NotLoggedIn, Observer
from subsched_dagster.agents.claude_stream import Line, Message, RateLimit
from subsched_dagster.agents.reply import Asked, WorkerReply, reply_schema, with_reply
from subsched_dagster.core.capacity import model_scope
from subsched_dagster.core.outcome import AgentState, Outcome, Rest, Verdict
from subsched_dagster.errors import InvalidInput
from subsched_dagster.sandbox.base import Credential, Exit
from subsched_dagster.sandbox.credentials import read_secret
from subsched_dagster.text import head, one_line, printable

HOSTS = ("api.anthropic.com",)
TOKEN_FILE = "oauth-token"
# With no setting sources, a repository cannot give the CLI an API key, a base URL, hooks or MCP servers.
_ARGV = (
    *("claude", "--print", "--output-format", "stream-json", "--verbose"),
    *("--setting-sources", "", "--strict-mcp-config", "--permission-mode", "bypassPermissions"),
)
FLAGS = (*(word for word in _ARGV if word.startswith("--")), "--json-schema", "--model", "--effort")
_REFUSALS = {
    "authentication_failed": AgentState.AUTH_ERROR,
    "billing_error": AgentState.DISABLED_BILLING,
    "rate_limit": AgentState.RATE_LIMITED_TEMPORARY,
    "server_error": AgentState.RATE_LIMITED_TEMPORARY,
}
_ENV = {
    "CLAUDE_CODE_MAX_RETRIES": "3",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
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
        self._error: object = None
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
        if parsed.subtype == "init":
            self._model = parsed.model
            observer.say(f"Claude Code started with {parsed.model}")
            if parsed.key_source != "none":
                observer.halt(
                    Rest(state=AgentState.DISABLED_BILLING, reason=f"it uses an API key ({parsed.key_source})")
                )
        elif parsed.subtype == "api_retry":
            observer.say(f"Retrying after an API error: {parsed.error}")
        elif parsed.rate_limit_info:
            self._limit = parsed.rate_limit_info
            observer.measure(self._limit.reading)
        elif parsed.type == "result":
            self._result = parsed
        elif isinstance(parsed.message, Message) and isinstance(parsed.message.content, list):
            self._error = parsed.error if parsed.type == "assistant" else self._error
            for block in parsed.message.content:
                if block.activity and (parsed.type == "assistant" or block.is_error):
                    observer.say(block.activity)

    def outcome(self, ended: Exit, errors: str) -> Outcome:
        if not (result := self._result):
            return Outcome(verdict=Verdict.FAILURE, summary=f"{ended} with no result: {errors}", model=self._model)
        said = head(printable(result.result or result.subtype or ""), MAX_SUMMARY)
        tokens = sum(result.usage.model_dump().values()) if result.usage else None
        outcome = Outcome(verdict=Verdict.PASS, summary=said, model=self._model, tokens=tokens)
        if result.is_error:
            rest = self._rest(result, one_line(said))
            return outcome.but(verdict=Verdict.UNAVAILABLE if rest else Verdict.FAILURE, rest=rest)
        return with_reply(outcome, json.dumps(result.structured_output), self._reply)

    def _rest(self, result: Line, reason: str) -> Rest | None:
        if result.api_error == "usage_limit_reached":
            kind, until = self._limit.rate_limit_type or "five_hour", self._limit.resets_at
            if state := {"five_hour": AgentState.COOLDOWN_SESSION, "seven_day": AgentState.COOLDOWN_WEEKLY}.get(kind):
                return Rest(state=state, reason=reason, until=until)
            return Rest(state=AgentState.COOLDOWN_MODEL, reason=reason, until=until, scope=model_scope(self._asked))
        state = _REFUSALS.get(str(self._error))
        return Rest(state=state, reason=reason) if state else None
