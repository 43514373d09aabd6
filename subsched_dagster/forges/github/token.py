"""Finds the operator's GitHub token."""

import os
import subprocess
from contextlib import suppress
from urllib.parse import urlsplit

from subsched_dagster.errors import FORGE, Outage


def find_token(api_url: str) -> str:
    """Return the token from `GH_TOKEN`, from `GITHUB_TOKEN`, or else from `gh auth token`."""
    if token := (os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN") or "").strip():
        return token
    host = urlsplit(api_url).netloc.removeprefix("api.")
    with suppress(OSError, subprocess.SubprocessError):
        asked = ["gh", "auth", "token", "--hostname", host]
        return subprocess.run(asked, capture_output=True, text=True, check=True, timeout=30).stdout.strip()
    raise Outage(FORGE, "no GitHub token: set GH_TOKEN, or run `gh auth login`", lasting=True)
