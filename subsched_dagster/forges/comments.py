"""Marks subsched's own comments on a forge, and quotes untrusted text in what it writes there."""

import re
from textwrap import TextWrapper

from subsched_dagster.text import fenced, head, inert
from subsched_dagster.workspace.guards import without_credentials

MARKER = "<!-- subsched"
"""Starts each of subsched's own comments. Their author cannot show that, as the token may be a person's."""
HOLD_LABEL = "subsched:needs-human"
MAX_QUOTE = 10_000
"""Five quotes of this length, each with the longest fence, fit in a pull request's text."""
_WRAPPER = TextWrapper(100, expand_tabs=False, break_long_words=False, break_on_hyphens=False)  # never lengthens
_ORDER_TO_A_BOT = re.compile(r"^([ \t]*)(?=/[A-Za-z][\w-]*(\s|$))", re.MULTILINE)  # such as /lgtm


def quoted(text: str) -> str:
    """Return text as a code block of bounded length, which pings no one, closes no issue and shows no credential."""
    return fenced(harmless(text))


def quoted_prose(text: str) -> str:
    """Like `quoted`, but wrapped, as a phone shows only the start of a code block's lines."""
    return fenced("\n".join(map(_WRAPPER.fill, harmless(text).splitlines())))


def harmless(text: str) -> str:
    text = inert(without_credentials(text, ()).replace("`" * 20, "`"))
    return head(_ORDER_TO_A_BOT.sub("\\1\u200b", text), MAX_QUOTE)
