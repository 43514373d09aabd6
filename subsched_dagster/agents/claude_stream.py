"""The fields that subsched reads from Claude Code's `stream-json` lines."""

from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from subsched_dagster.lifecycle.outcome import Reading, Window
from subsched_dagster.text import one_line

_TELLING_INPUTS = ("command", "file_path", "pattern", "description", "summary")


class Block(BaseModel):
    type: str
    text: str = ""
    name: str = ""
    input: dict[str, Any] = Field(default_factory=dict)
    is_error: bool | None = None
    content: Any = None

    @property
    def activity(self) -> str | None:
        if self.type == "tool_use":
            return (
                f"{self.name}: {one_line(next((str(self.input[k]) for k in _TELLING_INPUTS if k in self.input), ''))}"
            )
        if self.type == "tool_result" and self.is_error:
            return f"Tool error: {one_line(str(self.content), 400)}"
        return self.text or None


class Message(BaseModel):
    content: list[Block] | str = ""


class Utilization(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    utilization: float | None = None
    resets_at: datetime | None = None


class RateLimit(Utilization):
    rate_limit_type: str | None = None
    overage_status: str | None = None
    is_using_overage: bool = False
    overage_in_use: bool = False
    unified_windows: dict[str, Utilization] = Field(default_factory=dict)

    @property
    def reading(self) -> Reading:
        windows = tuple(
            Window(weekly=name == "seven_day", used=round(100 * window.utilization, 2), resets_at=window.resets_at)
            for name, window in self.unified_windows.items()
            if name in ("five_hour", "seven_day") and window.utilization is not None
        )
        return Reading(
            at=datetime.now(UTC),
            windows=windows,
            can_overflow=(self.overage_status or "").startswith("allowed"),
            paying=self.is_using_overage or self.overage_in_use,
        )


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
        """Not a shell command or a watcher, which may be meant never to end."""
        return not self.ambient and (self.task_type or "").endswith(("_agent", "_workflow", "_teammate"))


class Line(Background):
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
        """A turn that was aborted or put off is no success, even where it is no error."""
        unfinished = self.terminal_reason not in (None, "completed")
        return self.is_error or unfinished or (self.subtype or "").startswith("error")

    @property
    def said(self) -> str:
        ending = self.terminal_reason if self.failed and self.subtype == "success" else self.subtype
        return self.result or "; ".join(map(str, self.errors)) or ending or ""
