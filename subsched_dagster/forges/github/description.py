"""A pull request's title and text."""

import textwrap

from subsched_dagster.config.settings import Settings
from subsched_dagster.core.task import Task
from subsched_dagster.text import fenced, head, inert, one_line

MARKER = "<!-- subsched"
"""Starts each of subsched's own comments, which are posted with a person's token."""
MAX_TITLE = 256
MAX_BODY = 65_536
_MAX_SECTION = 10_000  # five of these, each with the longest fence, stay under MAX_BODY


def opening_line(task: Task) -> str:
    """With the branch's name, this identifies the scheduler's own pull requests."""
    return f"Implements work for #{task.key}."


def title(task: Task) -> str:
    suffix = f" (#{task.key})"
    return head(inert(one_line(task.text.title, 1000)), MAX_TITLE - len(suffix)) + suffix


def body(task: Task, settings: Settings, diff_stat: str) -> str:
    lines = head(task.summary, 2 * _MAX_SECTION).splitlines()
    summary = "\n".join(textwrap.fill(line, 100, break_long_words=False, break_on_hyphens=False) for line in lines)
    parts = [
        opening_line(task),
        *([f"Stacked on {', '.join(f'#{key}' for key in task.stack)}. Merge that work first."] if task.stack else []),
        "## Summary",
        quoted(summary or "The agent gave no summary."),
        quoted(diff_stat),
        *(["## Plan", quoted(task.plan)] if task.plan else []),
        "## Verification",
        f"Written by `{task.agent}`. These passed on a clean checkout of {task.commits.verified}:",
        quoted("\n".join(settings.verification.commands)),
    ]
    if task.review and task.reviewed:
        findings = "".join(f"\n- {finding}" for finding in task.review.findings)
        parts += ["## Review", f"Approved by `{task.review.by}`.", quoted(task.review.summary + findings)]
    if settings.github.completion.close_issue:
        parts.append(f"Closes #{task.key}.")
    return "\n\n".join(parts) + "\n"


def quoted(text: str) -> str:
    return fenced(head(inert(text.replace("`" * 20, "`")), _MAX_SECTION))
