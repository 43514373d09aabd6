"""Marks subsched's own comments on a forge, and quotes untrusted text in what it writes there."""

from subsched_dagster.text import fenced, head, inert
from subsched_dagster.workspace.guards import without_credentials

MARKER = "<!-- subsched"
"""Starts each of subsched's own comments. Their author cannot show that, as they are posted with a person's token."""
MAX_QUOTE = 10_000
"""Five quotes of this length, each with the longest fence, fit in a pull request's text."""


def quoted(text: str) -> str:
    """Return text as a code block of bounded length, which pings no one, closes no issue and shows no credential."""
    return fenced(head(inert(without_credentials(text, ()).replace("`" * 20, "`")), MAX_QUOTE))
