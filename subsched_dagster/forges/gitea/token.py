"""Finds the operator's Gitea token."""

import os
import re

from subsched_dagster.errors import FORGE, Outage

VARIABLE = "GITEA_TOKEN"


def find_token() -> str:
    if not (token := os.environ.get(VARIABLE, "").strip()):
        where = "make one under Settings, Applications, with write access to issues and repositories"
        raise Outage(FORGE, f"there is no token: set {VARIABLE}; {where}", lasting=True)
    if not re.fullmatch(r"[!-~]+", token):
        raise Outage(FORGE, f"{VARIABLE} must hold only the token, on one line", lasting=True)
    return token
