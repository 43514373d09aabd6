"""Marks subsched's own comments on a forge, and quotes untrusted text in what it writes there."""

from textwrap import TextWrapper

from subsched_dagster.text import code_span, fenced, head, inert
from subsched_dagster.workspace.guards import without_credentials

MARKER = "<!-- subsched"
"""Starts each of subsched's own comments. Their author cannot show that, as they are posted with a person's token."""
MAX_QUOTE = 10_000
"""Five quotes of this length, each with the longest fence, fit in a pull request's text."""
_MAX_PROSE_LINES = 10
"""More lines than this are likely a log or a list, which reads better as a block."""
_WRAPPER = TextWrapper(100, expand_tabs=False, break_long_words=False, break_on_hyphens=False)  # never lengthens


def quoted(text: str) -> str:
    """Return text as a code block of bounded length, which pings no one, closes no issue and shows no credential."""
    return fenced(_harmless(text))


def quoted_prose(text: str) -> str:
    """Like `quoted`, but in a form that wraps, as a phone shows only the start of a code block's lines."""
    lines = _harmless(text).splitlines()
    written = [line for line in lines if line.strip()]
    if not 0 < len(written) <= _MAX_PROSE_LINES:
        return fenced("\n".join(map(_WRAPPER.fill, lines)))
    return "\n>\n".join(f"> {code_span(line, MAX_QUOTE)}" for line in written)


def _harmless(text: str) -> str:
    return head(inert(without_credentials(text, ()).replace("`" * 20, "`")), MAX_QUOTE)
