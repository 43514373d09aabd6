"""The notes in a workspace's `.ai`: the task file, the checkpoint and the handoff."""

import re
from datetime import datetime
from pathlib import Path

from subsched_dagster.lifecycle.outcome import Review
from subsched_dagster.lifecycle.record import Record
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.text import fenced, one_line
from subsched_dagster.workspace import files

REVIEWS = ".ai/reviews"
HANDOFF_SECTIONS = (
    "Goal",
    "Current Plan",
    "Completed",
    "Current Work",
    "Decisions",
    "Known Broken State",
    "Next Action",
    "Timestamp",
)


class Checkpoint(Record):
    """What the scheduler itself recorded about an agent's call, whatever the agent said."""

    task: str
    agent: str
    outcome: str
    summary: str
    commit: str
    diff_stat: str
    at: datetime


def task_path(key: str) -> str:
    return f".ai/tasks/{key}.md"


def handoff_path(key: str) -> str:
    return f".ai/handoffs/{key}.md"


def checkpoint_path(key: str) -> str:
    return f".ai/checkpoints/{key}.json"


def plan_path(key: str) -> str:
    return f".ai/plans/{key}.md"


def write_task(workspace: Path, task: Task) -> None:
    """Write the task's text and its plan for the agent to read, and make the folders that the agent writes in."""
    parts = [f"# {task.name}: {task.text.title}", task.spec.url, task.text.body, *task.text.comments]
    files.write_text(workspace, task_path(task.key), "\n\n".join(filter(None, parts)) + "\n")
    for folder in (".ai/handoffs", ".ai/plans", REVIEWS):
        files.make_folder(workspace, folder)
    if task.plan:
        files.write_text(workspace, plan_path(task.key), task.plan + "\n")


def write_review(workspace: Path, key: str, round_: int, review: Review) -> None:
    findings = "\n".join(f"- {finding}" for finding in review.findings) or "None."
    sections = {
        "Verdict": "APPROVE" if review.approves else "REQUEST_CHANGES",
        "Summary": review.summary,
        "Findings": findings,
    }
    body = "\n\n".join(f"## {title}\n\n{text}" for title, text in sections.items())
    files.write_text(workspace, f"{REVIEWS}/{key}-r{round_}.md", f"# Review\n\n{body}\n")


def write_checkpoint(workspace: Path, checkpoint: Checkpoint) -> None:
    files.write_text(workspace, checkpoint_path(checkpoint.task), checkpoint.model_dump_json(indent=2) + "\n")


def read_handoff(workspace: Path, key: str) -> str | None:
    return files.read_text(workspace, handoff_path(key))


def is_usable(handoff: str | None) -> bool:
    """Return whether a handoff has every required section."""
    headings = {heading.casefold() for heading in re.findall(r"^#+ +(.+?)[ :\r]*$", handoff or "", re.MULTILINE)}
    return all(section.casefold() in headings for section in HANDOFF_SECTIONS)


def write_handoff(workspace: Path, task: Task, checkpoint: Checkpoint, earlier: str | None) -> None:
    """Write a handoff from the checkpoint, in place of the one that the agent did not write."""
    sections = (
        one_line(task.text.title),
        f"Not recorded. Work it out from {task_path(task.key)} and the changes so far.",
        fenced(checkpoint.diff_stat) if checkpoint.diff_stat else "No file has changed yet.",
        f"{checkpoint.agent} ended with {checkpoint.outcome}: {one_line(checkpoint.summary, 1000)}",
        f"Earlier notes, which may be out of date:\n\n{fenced(earlier[:8000])}" if earlier else "None recorded.",
        "Unknown. Run the tests before you trust the tree.",
        "Read `git status` and `git log`, then finish the task.",
        checkpoint.at.isoformat(timespec="seconds"),
    )
    body = "\n\n".join(f"## {title}\n\n{text}" for title, text in zip(HANDOFF_SECTIONS, sections, strict=True))
    files.write_text(workspace, handoff_path(task.key), f"# Handoff, written by the scheduler\n\n{body}\n")
