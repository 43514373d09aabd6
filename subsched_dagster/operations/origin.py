"""Reads a checkout's `origin` remote, without a network."""

from pathlib import Path

from subsched_dagster.forges.base import Origin
from subsched_dagster.forges.registry import recognize
from subsched_dagster.workspace.git import Git


def origin_url(root: Path) -> str:
    return Git(root, as_operator=True).attempt("remote", "get-url", "origin").stdout.strip()


def forge_origin(root: Path) -> Origin:
    """Return the repository that `origin` names on a forge, and that forge's API."""
    return recognize(origin_url(root))
