"""Claude Code. Outcomes come from the CLI's own result fields, never from the agent's text."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from subsched_dagster.agents.base import MAX_SUMMARY, Invocation
from subsched_dagster.agents.claude_stream import Line, Message, RateLimit
from subsched_dagster.agents.reply import WorkerReply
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
FLAGS = (*(word for word in _ARGV if word.startswith("--")), "--json-schema")
_ENV = {
    "CLAUDE_CODE_MAX_RETRIES": "3",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "IS_SANDBOX": "1",  # or it refuses to work when the operator is root
}


def credential(folder: Path | None) -> Credential:
    if folder is None:
        raise InvalidInput("claude is enabled, so isolation.auth.claude must name its auth folder")
    token = read_secret(folder, TOKEN_FILE)
    if not token or not re.fullmatch(r"[!-~]+", token):
        raise InvalidInput(f"{folder / TOKEN_FILE} must hold the token that `claude setup-token` prints, on one line")
    return Credential("CLAUDE_CODE_OAUTH_TOKEN", token)


class Claude:
    def __init__(self, auth: Path | None) -> None:
        self._auth = auth
        self._model: str | None = None
        self._limit = RateLimit()
        self._error: object = None
        self._result: Line | None = None

    def invocation(self) -> Invocation:
        schema = json.dumps(WorkerReply.model_json_schema())
        return Invocation((*_ARGV, "--json-schema", schema), _ENV, credential(self._auth), HOSTS)

    def read(self, line: str, say: Callable[[str], None]) -> None:
        try:
            parsed = Line.model_validate_json(line)
        except ValidationError:
            return
        if parsed.subtype == "init":
            self._model = parsed.model
            say(f"Claude Code started with {parsed.model}")
        elif parsed.subtype == "api_retry":
            say(f"Retrying after an API error: {parsed.error}")
        elif parsed.rate_limit_info:
            self._limit = parsed.rate_limit_info
        elif parsed.type == "result":
            self._result = parsed
        elif isinstance(parsed.message, Message) and isinstance(parsed.message.content, list):
            self._error = parsed.error if parsed.type == "assistant" else self._error
            for block in parsed.message.content:
                if block.activity and (parsed.type == "assistant" or block.is_error):
                    say(block.activity)

    def outcome(self, ended: Exit, errors: str) -> Outcome:
        if not (result := self._result):
            return Outcome(verdict=Verdict.FAILURE, summary=f"{ended} with no result: {errors}", model=self._model)
        said = head(printable(result.result or result.subtype or ""), MAX_SUMMARY)
        tokens = sum(result.usage.model_dump().values()) if result.usage else None
        outcome = Outcome(verdict=Verdict.PASS, summary=said, model=self._model, tokens=tokens)
        if result.is_error:
            rest = self._rest(result, one_line(said))
            return outcome.but(verdict=Verdict.UNAVAILABLE if rest else Verdict.FAILURE, rest=rest)
        try:
            reply = WorkerReply.model_validate(result.structured_output)
        except ValidationError:
            return outcome  # the gate decides
        return outcome.but(verdict=Verdict(reply.result), summary=head(printable(reply.summary), MAX_SUMMARY))

    def _rest(self, result: Line, reason: str) -> Rest | None:
        if result.api_error == "usage_limit_reached":
            weekly = (self._limit.rate_limit_type or "").startswith("seven_day")
            state = AgentState.COOLDOWN_WEEKLY if weekly else AgentState.COOLDOWN_SESSION
            return Rest(state=state, reason=reason, until=self._limit.resets_at)
        if self._error == "authentication_failed":
            return Rest(state=AgentState.AUTH_ERROR, reason=reason)
        if self._error in ("rate_limit", "server_error"):
            return Rest(state=AgentState.RATE_LIMITED_TEMPORARY, reason=reason)
        return None
