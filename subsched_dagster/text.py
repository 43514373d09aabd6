"""Keeps text from issues and agents inert in terminals, Markdown and commit messages."""

import re
from datetime import datetime

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CLOSING_KEYWORD = re.compile(
    r"(?<![a-z0-9])(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?![a-z0-9])[\s:*_]*"
    r"(?=[\[<]?(?:(?:[\w.-]+/[\w.-]+)?#\d|gh-\d|https?://\S+/(?:issues|pull)/\d))",
    re.IGNORECASE,
)


def printable(text: str) -> str:
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text))


def one_line(text: str, limit: int = 200) -> str:
    return head(" ".join(printable(text).split()), limit)


def display(key: str) -> str:
    return f"#{key}" if key.isdecimal() else key


def clock(moment: datetime) -> str:
    return moment.astimezone().strftime("%a %H:%M:%S %Z")


def head(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def tail(text: str, limit: int) -> str:
    return text if len(text) <= limit else "…" + text[1 - limit :]


def fenced(text: str) -> str:
    """A Markdown code block that nothing inside can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def without_closing_keywords(text: str) -> str:
    return _CLOSING_KEYWORD.sub("Refs ", text)


def inert(text: str) -> str:
    """Text that closes no issue and pings no one, even after a squash merge copies it into a commit."""
    return re.sub(r"(?<![A-Za-z0-9])@(?=\w)", "@\u200b", without_closing_keywords(printable(text)))


def code_span(text: str, limit: int = 200) -> str:
    """One line of Markdown that is only text."""
    text = one_line(text, limit)
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def closing_reference(text: str) -> str | None:
    found = _CLOSING_KEYWORD.search(text)
    return text[found.start() :].partition("\n")[0] if found else None
