"""Tells whether someone else's pull request says that it settles an issue."""

import re

from subsched_dagster.forges.markup import spoken, visible
from subsched_dagster.forges.shared.api import Pull
from subsched_dagster.forges.shared.description import opening_line
from subsched_dagster.lifecycle.task import Task


def settles(pull: Pull, task: Task, repo: str) -> bool:
    """A closing keyword counts, unless it is quoted, hidden or denied. A mere mention of the issue does not."""
    text = f"{pull.title}\n\n{pull.body or ''}"
    if task.key not in text:
        return False
    words, name = re.sub(r"`[^`\n]*`", "", "\n".join(spoken(visible(text)))), re.escape(repo)
    keyword = r"(?<!not )(?<!n't )(?<!partially )(?<!partly )\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[:*_ ]+\[?"
    issue = rf"(?:(?:{name})?#|gh-|https?://\S+/{name}/issues/){task.key}\b"
    return opening_line(task) in words or re.search(keyword + issue, words, re.IGNORECASE) is not None
