"""What a task asks for."""

import hashlib
import json
from typing import Literal

from pydantic import Field

from subsched_dagster.config.competition import Strategy
from subsched_dagster.lifecycle.record import Record


class Policy(Record):
    """How hard a task is tried, and what its failure means. A field that is none comes from the settings."""

    optional: bool = False
    """If it fails, it is skipped, and what depends on it goes on."""
    fallback: str | None = None
    """The task that stands in if this one fails."""
    max_retries: int | None = None
    timeout_ms: int | None = None
    competitive: bool = False
    slots: int | None = None
    strategy: Strategy | None = None


class Spec(Record):
    """A task's issue or manifest entry, as last read. A sync replaces it whole."""

    source: Literal["issue", "manifest"]
    title: str
    body: str = ""
    url: str | None = None
    labels: tuple[str, ...] = ()
    closed: Literal["completed", "not_planned"] | None = None
    command: str | None = None
    """For a shell task. With none, an agent does the work."""
    priority: int = 0
    depends_on: tuple[str, ...] = ()
    """Task keys, or issues that need not be queued: `7`, or `owner/repo#7` elsewhere."""
    closed_blockers: dict[str, Literal["completed", "not_planned"]] = Field(default_factory=dict)
    unread_blockers: str | None = None
    """Why the forge would not list its blockers. It does not start until they are known."""
    blocks: tuple[str, ...] = ()
    conditions: dict[str, str] = Field(default_factory=dict)
    """For a dependency, the path that it must write in order to stand."""
    cycle_order: tuple[str, ...] = ()
    """The order that the operator has confirmed for a dependency cycle that it is in."""
    reads: dict[str, float] = Field(default_factory=dict)
    """Files, folders and globs, each with a confidence."""
    writes: dict[str, float] = Field(default_factory=dict)
    in_base: tuple[str, ...] = ()
    """Those of its reads that the base had when it was queued."""
    estimate_ms: int | None = None
    position: int = 0
    """Its place in its manifest."""
    origin: str | None = None
    """The manifest task that added it, directly or not."""
    policy: Policy = Policy()

    @property
    def digest(self) -> str:
        """A hash of the title and the body, which is what an approval of the text covers."""
        return hashlib.sha256(json.dumps([self.title, self.body]).encode()).hexdigest()
