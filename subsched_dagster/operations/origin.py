"""What a checkout's `origin` remote says, offline."""

import re
from pathlib import Path

from subsched_dagster.workspace.git import Git

_REMOTE = re.compile(r"(?:\w+://)?(?:[^@/]+@)?(?P<host>[\w.-]+)(?::\d+)?[:/]+(?P<repo>[\w-]+/[\w.-]+?)(?:\.git)?/?")


def origin_url(root: Path) -> str:
    return Git(root, as_operator=True).attempt("remote", "get-url", "origin").stdout.strip()


def github_origin(root: Path) -> tuple[str | None, str | None]:
    """The repository, and the API's address if it is not github.com's."""
    found = _REMOTE.fullmatch(origin_url(root))
    host = found["host"].lower() if found else ""
    if not found or not re.search(r"github|\bghe\b", host):
        return None, None
    if re.fullmatch(r"(.+\.)?github\.com(-.*)?", host) or "." not in host:  # or an alias for it in the SSH config
        return found["repo"], None
    return found["repo"], f"https://api.{host}" if host.endswith(".ghe.com") else f"https://{host}/api/v3"
