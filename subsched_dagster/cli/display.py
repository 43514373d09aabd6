"""Prints for a person. Text from issues and agents is never read as markup or as terminal codes."""

import sys
from functools import cache
from typing import TYPE_CHECKING

from subsched_dagster.text import printable

if TYPE_CHECKING:
    from rich.console import Console


@cache
def console() -> "Console":
    """Return the one console, which keeps printed lines above a live table."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(text: str, style: str | None = None) -> None:
    """Print to standard output, in a style of Rich's such as "bold" or "red"."""
    console().print(printable(text), style=style)


def warn(text: str) -> None:
    """Print to standard error."""
    print(printable(text), file=sys.stderr)
