"""Groups a task's events into its passes."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from subsched_dagster.lifecycle.moves import SETBACKS
from subsched_dagster.project import Project
from subsched_dagster.views.watching import describe_event

MAX_PASSES = 40
Tone = Literal["good", "bad", "person", "plain"]
_TONES: dict[str, Tone] = {
    **dict.fromkeys(("gate_passed", "pr_opened", "completed", "reviewed"), "good"),
    **dict.fromkeys((*SETBACKS, "clashed", "failed", "skipped", "agent_unavailable"), "bad"),
    **dict.fromkeys(("needs_human", "resolved", "approved", "cancelled", "requested", "merge_requested"), "person"),
}


@dataclass(frozen=True)
class Moment:
    at: datetime
    text: str
    tone: Tone
    seconds: float | None = None
    """How long the stage that it ends has taken."""
    log: str | None = None
    """The log of the stage that it begins."""


@dataclass
class PassStory:
    """What happened in one pass, and after it until the next. Number 0 is the time before the first."""

    number: int
    moments: list[Moment] = field(default_factory=list)
    run_id: str | None = None
    tokens: int = 0


def timeline(project: Project, key: str) -> list[PassStory]:
    """Return the task's latest passes, the oldest first."""
    with project.store.read() as ledger:
        events = ledger.events(project.name, key=key)
    stories = [PassStory(0)]
    for event in events:
        story, log = stories[-1], None
        if event.kind == "dispatched":
            stories.append(PassStory(story.number + 1))
        elif event.kind == "agent_call":
            story.tokens += event.data["tokens"] or 0
        elif event.kind == "started":  # 1.0.0 stored neither the run nor the log
            story.run_id = event.data.get("run")
            log = event.data.get("log", f"{story.number:04}-{event.message.partition(' ')[0]}")
        elif event.kind == "boarded":
            log = event.data["log"]
        if text := "queued" if event.kind == "queued" else describe_event(event):
            story.moments.append(
                Moment(event.at, text, _TONES.get(event.kind, "plain"), event.data.get("seconds"), log)
            )
    return [story for story in stories if story.moments][-MAX_PASSES:]
