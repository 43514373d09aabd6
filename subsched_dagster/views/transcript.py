"""Reads the end of a stage's log as prose, with its tool calls and its commands' output set apart."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.stages import AGENT_STAGES
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.text import one_line, printable
from subsched_dagster.views.logs import log_files

SHOWN_BYTES = 100_000
# How the agents' own modules log a tool call: its name, a colon, and its main argument.
_TOOL_CALL = re.compile(
    r"(?:Agent|Bash\w*|(?:Multi|Notebook)?Edit|Glob|Grep|LS|Read|Shell|Skill|StructuredOutput|Task\w*|TodoWrite"
    r"|ToolSearch|Tool error|Web(?:Fetch|Search)|Write|mcp__[\w-]+): |Exited with -?\d+$"
)
_COMMAND_ENDED = re.compile(r".* after \d+\.\d s$")


@dataclass(frozen=True)
class Passage:
    kind: Literal["prose", "tools", "command", "result"]
    lines: list[str]


@dataclass(frozen=True)
class Transcript:
    name: str
    passages: list[Passage]
    is_cut: bool
    """Whether its start is left out."""


def transcript(log: Path) -> Transcript:
    lines, is_cut = _last_lines(log, SHOWN_BYTES)
    passages: list[Passage] = []
    is_gate, in_command = any(word in log.stem for word in ("verification", "slot", "merge")), False
    for line in lines:
        if is_gate and line.startswith("$ ") and not in_command:
            passages.append(Passage("command", [line]))
            in_command = True
        elif in_command:
            passages[-1].lines.append(line)
            in_command = not _COMMAND_ENDED.match(line)
        else:
            kind = _kind_of(line)
            if not passages or passages[-1].kind != kind:
                passages.append(Passage(kind, []))
            passages[-1].lines.append(line)
    return Transcript(log.stem, passages, is_cut)


def telling_log(task: Task, logs: Sequence[Path]) -> Path | None:
    """Return the log to show first: the one that is being written or has failed, and else the last agent's."""
    written = sorted((log for log in logs if log.stat().st_size), key=lambda log: log.stat().st_mtime)
    by_agents = [log for log in written if log.stem.split("-")[1] in AGENT_STAGES]
    if task.contest and task.contest.winner:
        by_agents = [log for log in by_agents if log.stem.partition("-slot-")[2] in ("", str(task.contest.winner))]
    is_newest = task.claim or task.hold_code is HoldCode.GATE_FAILED or not by_agents
    return next(reversed(written if is_newest else by_agents), None)


def latest_line(project: Project, task: Task) -> str:
    """Return the last thing that the task's running stage has printed."""
    current = [log for log in log_files(project, task.key) if log.stem.startswith(f"{task.dispatches:04}-{task.stage}")]
    with suppress(FileNotFoundError, ValueError):  # it has no log yet, or that has just been trimmed
        lines, _ = _last_lines(max(current, key=lambda log: log.stat().st_mtime), 4000)
        return one_line(next((line for line in reversed(lines) if line.strip() and _kind_of(line) != "result"), ""))
    return ""


def _kind_of(line: str) -> Literal["prose", "tools", "result"]:
    return "tools" if _TOOL_CALL.match(line) else "result" if line.startswith(('{"result"', '{"verdict"')) else "prose"


def _last_lines(log: Path, size: int) -> tuple[list[str], bool]:
    with log.open("rb") as file:
        is_cut = file.seek(max(log.stat().st_size - size, 0)) > 0
        lines = printable(file.read(size).decode(errors="replace")).splitlines()
    return lines[1:] if is_cut and lines[1:] else lines, is_cut
