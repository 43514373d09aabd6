"""A pull request's title and text."""

import textwrap

from subsched_dagster.config.settings import Settings
from subsched_dagster.core.task import Task
from subsched_dagster.text import fenced, head, inert, one_line

MAX_TITLE = 256
MAX_BODY = 65_536
_MAX_SECTION = 10_000  # three of these, each with the longest fence, stay under MAX_BODY


def opening_line(task: Task) -> str:
    """With the branch's name, this identifies the scheduler's own pull requests."""
    return f"Implements work for #{task.key}."


def title(task: Task) -> str:
    suffix = f" (#{task.key})"
    return head(inert(one_line(task.spec.title, 1000)), MAX_TITLE - len(suffix)) + suffix


def body(task: Task, settings: Settings, diff_stat: str) -> str:
    lines = head(task.summary, 2 * _MAX_SECTION).splitlines()
    summary = "\n".join(textwrap.fill(line, 100, break_long_words=False, break_on_hyphens=False) for line in lines)
    parts = [
        opening_line(task),
        "## Summary",
        _quoted(summary or "The agent gave no summary."),
        _quoted(diff_stat),
        "## Verification",
        f"Written by `{task.agent}`. These passed on a clean checkout of {task.commits.verified}:",
        _quoted("\n".join(settings.verification.commands)),
    ]
    if settings.github.completion.close_issue:
        parts.append(f"Closes #{task.key}.")
    return "\n\n".join(parts) + "\n"


def _quoted(text: str) -> str:
    return fenced(head(inert(text.replace("`" * 20, "`")), _MAX_SECTION))
