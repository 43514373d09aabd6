"""Makes text from issues and agents harmless in terminals, Markdown and commit messages."""

import re
import unicodedata
from datetime import datetime

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# On Gitea a commit can also reopen an issue, and `!7` names a pull request.
_CLOSING_KEYWORD = re.compile(
    r"(?<![a-z0-9])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)(?![a-z0-9])[\s:*_]*"
    r"(?=[\[<(]?(?:(?:[\w.-]+/[\w.-]+)?[#!]\d|gh-\d|https?://\S+/(?:issues|pulls?)/\d))",
    re.IGNORECASE,
)


def printable(text: str) -> str:
    """Return the text without terminal escape sequences and control characters, other than tabs and newlines."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text))


def legible(text: str) -> str:
    """Return the text with the characters that a reader would not see spelled out, for one who must approve it."""
    hidden = {each for each in set(text) - {"\n", "\t"} if unicodedata.category(each) in ("Cc", "Cf", "Cs")}
    return text.translate({ord(each): ascii(each)[1:-1] for each in hidden})


def one_line(text: str, limit: int = 200) -> str:
    """Return printable text on one line, cut to `limit` characters."""
    return head(" ".join(printable(text).split()), limit)


def display(key: str) -> str:
    """Return a task's key as people write it: "#42" for an issue, and a manifest task's id as it is."""
    return f"#{key}" if key.isdecimal() else key


def count(number: int, noun: str) -> str:
    """Return "1 task" or "2 tasks"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def clock(moment: datetime) -> str:
    """Return the weekday and the time of day, in the local zone."""
    return moment.astimezone().strftime("%a %H:%M:%S %Z")


def head(text: str, limit: int) -> str:
    """Return the start of the text, with an ellipsis if it was cut."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def tail(text: str, limit: int) -> str:
    """Return the end of the text, with an ellipsis if it was cut."""
    return text if len(text) <= limit else "…" + text[1 - limit :]


def fenced(text: str, language: str = "text") -> str:
    """Return the text as a Markdown code block that nothing inside can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def without_closing_keywords(text: str) -> str:
    """Replace each phrase that would close an issue, such as "fixes #7", with "Refs #7"."""
    return _CLOSING_KEYWORD.sub("Refs ", text)


def inert(text: str) -> str:
    """Return text that closes no issue and mentions no one, even after a squash merge copies it into a commit."""
    return re.sub(r"(?<![A-Za-z0-9])@(?=\w)", "@\u200b", without_closing_keywords(printable(text)))


def code_span(text: str, limit: int = 200) -> str:
    """Return the text as one line of Markdown code, so that none of it is read as markup."""
    text = one_line(text, limit)
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def closing_reference(text: str) -> str | None:
    """Return the first phrase that would close an issue, to the end of its line, or None."""
    found = _CLOSING_KEYWORD.search(text)
    return text[found.start() :].partition("\n")[0] if found else None
