"""Reads a checkout's `origin` remote."""

from pathlib import Path

from subsched_dagster.forges.base import Origin
from subsched_dagster.forges.registry import recognize
from subsched_dagster.workspace.git import Git


def origin_url(root: Path) -> str:
    return Git(root, as_operator=True).attempt("remote", "get-url", "origin").stdout.strip()


def forge_origin(root: Path, *, ask: bool = False) -> Origin:
    """Return the repository that `origin` names on a forge, and that forge's API. Only `ask` uses the network."""
    return recognize(origin_url(root), ask=ask)
