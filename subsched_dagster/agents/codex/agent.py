"""Runs Codex for one call. The outcome comes from the CLI's own events, never from the agent's text."""

from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from subsched_dagster.agents.base import MAX_SUMMARY, Invocation, Observer
from subsched_dagster.agents.codex.errors import trouble_of, trouble_of_complaint, trouble_of_event, without_context
from subsched_dagster.agents.codex.hosts import CALL_HOSTS
from subsched_dagster.agents.codex.limits import limit_cooldown
from subsched_dagster.agents.codex.stream import ExecEvent, ExecItem, SessionRecord, TokenUsage
from subsched_dagster.agents.reply import ReplyType, WorkerReply, reply_schema, with_reply
from subsched_dagster.agents.troubles import cooldown_for
from subsched_dagster.lifecycle.outcome import Cooldown, Outcome, Reading, Verdict
from subsched_dagster.sandbox.base import Credential, Exit
from subsched_dagster.scheduling.capacity import model_scope
from subsched_dagster.text import head, one_line, printable

# These turn off the features that would contact other services.
QUIET = ("-c", "analytics.enabled=false", "--disable", "plugins", "--disable", "apps")
# Codex's own sandbox cannot start without capabilities; the container is the sandbox.
_ARGV = (
    *("--json", "--ignore-user-config", "-c", "forced_login_method=chatgpt", *QUIET),
    *("--disable", "unbounded_connection_retries", "--dangerously-bypass-approvals-and-sandbox"),
    *("-c", 'projects={"/workspace"={trust_level="untrusted"}}'),
    # `instructions.py` brings in the base commit's AGENTS.md. A skill must not install MCP servers of its own.
    *("-c", "project_doc_max_bytes=0", "-c", "features.skill_mcp_dependency_install=false"),
    # Debian's profile would reset PATH, and so hide the image's tools and the cache's.
    *("-c", "allow_login_shell=false"),
    # Codex reports success and exits when its own turn ends, and so kills a sub-agent in the middle of its work.
    *("-c", "agents.enabled=false"),
)
FLAGS = (*dict.fromkeys(word for word in _ARGV if word.startswith("-")), "--output-schema", "--model")


class Codex:
    def __init__(
        self, login: Credential, model: str | None = None, effort: str | None = None, reply: ReplyType = WorkerReply
    ) -> None:
        self._reply = reply
        self._login, self._asked_model, self._effort = login, model, effort
        self._model = model
        self._reading: Reading | None = None
        self._last_message = ""
        self._last_error = ""
        self._tokens: int | None = None
        self._sub_agents: set[str] = set()
        self._end: ExecEvent | None = None

    @property
    def finished(self) -> bool:
        return self._end is not None

    def invocation(self) -> Invocation:
        model = ("--model", self._asked_model) if self._asked_model else ()
        effort = ("-c", f"model_reasoning_effort={self._effort}") if self._effort else ()
        argv = ("sh", "-c", Path(__file__).with_suffix(".sh").read_text(), "codex", *_ARGV, *model, *effort, "-")
        env = {"REPLY_SCHEMA": reply_schema(self._reply, strict=True), "TZ": "UTC"}
        return Invocation(argv, env, (self._login,), CALL_HOSTS)

    def read(self, line: str, observer: Observer) -> None:
        try:
            event = ExecEvent.model_validate_json(line)
        except ValidationError:
            return
        if not (event.item and event.item.type == "error"):  # such an item is a warning, and no sign of recovery
            self._last_error = event.message if event.type == "error" else ""
        if event.type in ("turn.completed", "turn.failed"):
            self._end = event
        elif event.type == "turn.started":
            self._end = None
        elif event.type == "error":  # not final: a retry prints one too
            observer.say(f"API error: {event.message}")
        elif event.type == "item.started" and event.item and event.item.command:
            observer.say(f"Shell: {one_line(event.item.command)}")
        elif event.type == "item.completed" and (item := event.item):
            if item.type == "collab_tool_call":
                self._follow_sub_agents(item)
            self._last_message = item.text if item.type == "agent_message" else self._last_message
            edited = f"Edit: {', '.join(change.path for change in item.changes)}" if item.changes else ""
            if activity := item.text or edited or (f"Exited with {item.exit_code}" if item.exit_code else ""):
                observer.say(activity)

    def read_aside(self, line: str, observer: Observer) -> bool:
        try:
            record = SessionRecord.model_validate_json(line).payload
        except ValidationError:
            return False
        self._model = record.model or self._model
        if record.info:  # a failed turn does not say what it spent
            self._tokens = record.info.total_token_usage.tokens
        if record.rate_limits and (reading := record.rate_limits.reading).windows:
            self._reading = reading
            # With credits, a full window does not stop Codex: this very response was paid for.
            observer.measure(reading.but(paying=reading.can_overflow and any(w.used >= 100 for w in reading.windows)))
        return True

    def outcome(self, ended: Exit, errors: str) -> Outcome:
        outcome = Outcome(
            verdict=Verdict.FAILURE, summary=f"{ended} with no result: {errors}", model=self._model, tokens=self._tokens
        )
        if self._end is None:
            cooldown = self._cooldown_without_result(errors)
            outcome = outcome.but(summary=cooldown.reason) if cooldown else outcome
        elif self._end.type == "turn.failed":
            outcome = outcome.but(summary=one_line(self._end.error.message, 1000))
            cooldown = self._cooldown(self._end.error.message, outcome.summary)
        elif self._sub_agents:
            return outcome.but(summary="it ended before its sub-agent had finished")
        else:
            usage, said = self._end.usage or TokenUsage(), head(printable(self._last_message), MAX_SUMMARY)
            return with_reply(
                outcome.but(verdict=Verdict.SUCCESS, summary=said, tokens=usage.tokens), self._last_message, self._reply
            )
        return outcome.but(verdict=Verdict.UNAVAILABLE, cooldown=cooldown) if cooldown else outcome

    def _follow_sub_agents(self, call: ExecItem) -> None:
        """Track the sub-agents that still run. An image's own settings can turn sub-agents on again."""
        if call.tool == "spawn_agent":
            self._sub_agents.update(call.receiver_thread_ids)
        elif call.tool == "close_agent":
            self._sub_agents.difference_update(call.receiver_thread_ids)
        elif call.tool == "wait" and not call.receiver_thread_ids:  # newer models' wait names nobody
            self._sub_agents.clear()
        states = call.agents_states.items()
        self._sub_agents -= {name for name, each in states if each.status not in ("pending_init", "running")}

    def _cooldown(self, message: str, reason: str) -> Cooldown | None:
        """Return the cooldown that a failed turn calls for, or None if the failure is the task's."""
        limit = limit_cooldown(
            without_context(reason), self._reading, datetime.now(UTC), model_scope(self._asked_model)
        )
        return limit or cooldown_for(trouble_of(message), reason, "codex", self._asked_model)

    def _cooldown_without_result(self, errors: str) -> Cooldown | None:
        """Return the cooldown that standard error or the last API error calls for, when the turn never ended."""
        troubles = [(trouble_of_complaint(line), line) for line in errors.splitlines()]
        troubles.append((trouble_of_event(self._last_error), one_line(self._last_error, 1000)))
        return next(
            filter(None, (cooldown_for(trouble, said, "codex", self._asked_model) for trouble, said in troubles)), None
        )
