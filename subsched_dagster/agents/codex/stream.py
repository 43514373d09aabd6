"""The fields that subsched reads from the lines of `codex exec --json`, and from its session file."""

from pydantic import BaseModel, Field

from subsched_dagster.agents.codex.limits import RateLimits


class _Change(BaseModel):
    path: str = ""


class _SubAgent(BaseModel):
    status: str = ""


class ExecItem(BaseModel):
    type: str
    text: str = ""
    command: str = ""
    exit_code: int | None = None
    changes: list[_Change] = Field(default_factory=list)
    tool: str = ""
    receiver_thread_ids: list[str] = Field(default_factory=list)
    agents_states: dict[str, _SubAgent] = Field(default_factory=dict)


class TokenUsage(BaseModel):
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens - self.cached_input_tokens + self.output_tokens


class _Error(BaseModel):
    message: str = ""


class ExecEvent(_Error):
    """One line of standard output, of any type. A field that its type lacks has its default."""

    type: str
    item: ExecItem | None = None
    error: _Error = _Error()
    usage: TokenUsage | None = None


class _Totals(BaseModel):
    total_token_usage: TokenUsage = TokenUsage()


class _Payload(BaseModel):
    info: _Totals | None = None
    model: str | None = None
    rate_limits: RateLimits | None = None


class SessionRecord(BaseModel):
    """One line of the session file, which `agent.sh` copies to standard error."""

    payload: _Payload
