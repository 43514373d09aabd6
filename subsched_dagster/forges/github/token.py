"""Finds the operator's GitHub token."""

import os
import re
import subprocess
from contextlib import suppress
from urllib.parse import urlsplit

from subsched_dagster.errors import FORGE, Outage

VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
ENTERPRISE_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def find_token(api_url: str) -> str:
    """Return the token from the environment, or else from `gh auth token`."""
    if name := token_variable(api_url):
        return os.environ[name].strip()
    with suppress(OSError, subprocess.SubprocessError):
        asked = ["gh", "auth", "token", "--hostname", _host(api_url)]
        return subprocess.run(asked, capture_output=True, text=True, check=True, timeout=30).stdout.strip()
    raise Outage(FORGE, "no GitHub token: set GH_TOKEN, or run `gh auth login`", lasting=True)


def token_variable(api_url: str) -> str | None:
    """Return the variable that has the token. As with `gh`, an Enterprise Server's own go first, and only to one."""
    is_hosted = re.fullmatch(r"github\.com|.+\.ghe\.com", _host(api_url))
    names = VARIABLES if is_hosted else (*ENTERPRISE_VARIABLES, *VARIABLES)
    return next((name for name in names if os.environ.get(name, "").strip()), None)


def _host(api_url: str) -> str:
    return urlsplit(api_url).netloc.removeprefix("api.")
