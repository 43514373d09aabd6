"""The fields that subsched reads from Claude Code's `stream-json` lines."""

from typing import Any

from pydantic import BaseModel, Field

from subsched_dagster.agents.claude.limits import RateLimit
from subsched_dagster.text import one_line

# The first of these that a tool's input has is what the log shows of the tool call.
_SHOWN_INPUTS = ("command", "file_path", "pattern", "description", "summary")


class Block(BaseModel):
    type: str
    text: str = ""
    name: str = ""
    input: dict[str, Any] = Field(default_factory=dict)
    is_error: bool | None = None
    content: Any = None

    @property
    def activity(self) -> str | None:
        """The line that the log shows for this part of a message."""
        if self.type == "tool_use":
            return f"{self.name}: {one_line(next((str(self.input[k]) for k in _SHOWN_INPUTS if k in self.input), ''))}"
        if self.type == "tool_result" and self.is_error:
            return f"Tool error: {one_line(str(self.content), 400)}"
        return self.text or None


class Message(BaseModel):
    content: list[Block] | str = ""


class Usage(BaseModel):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_creation_input_tokens: int = 0


class ErrorParams(BaseModel):
    rate_limit_info: RateLimit | None = None


class Background(BaseModel):
    """A task that runs beside the conversation."""

    task_id: str = ""
    task_type: str | None = None
    ambient: bool = False

    @property
    def is_agent(self) -> bool:
        """Whether it is a subagent, and not a shell command or a watcher, which may be meant never to end."""
        return not self.ambient and (self.task_type or "").endswith(("_agent", "_workflow", "_teammate"))


class StreamLine(Background):
    """One line of output, of any type. A field that its type lacks has its default."""

    type: str
    subtype: str | None = None
    model: str | None = None
    key_source: str = Field("none", alias="apiKeySource")
    message: Message | str | None = None
    error: Any = None
    rate_limit_info: RateLimit | None = None
    is_error: bool = False
    api_error: str | None = None
    api_error_status: int | None = None
    result: str | None = None
    structured_output: Any = None
    usage: Usage | None = None
    api_error_params: ErrorParams | None = None
    error_status: int | None = None
    errors: list[Any] = Field(default_factory=list)
    terminal_reason: str | None = None
    startup_failure_reason: str | None = None
    parent_tool_use_id: str | None = None
    """Set on a subagent's lines."""
    tasks: list[Background] = Field(default_factory=list)
    is_backgrounded: bool | None = None

    @property
    def failed(self) -> bool:
        """Whether this result is an error, or a turn that was aborted or put off."""
        unfinished = self.terminal_reason not in (None, "completed")
        return self.is_error or unfinished or (self.subtype or "").startswith("error")

    @property
    def said(self) -> str:
        """The text of this result, or else its errors, or else how it ended."""
        ending = self.terminal_reason if self.failed and self.subtype == "success" else self.subtype
        return self.result or "; ".join(map(str, self.errors)) or ending or ""
