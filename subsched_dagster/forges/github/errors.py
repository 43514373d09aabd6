"""Turns GitHub's refusal of a request into a typed error."""

import json
import re

import httpx

from subsched_dagster.errors import FORGE, Outage, SubschedError
from subsched_dagster.forges.base import NotFound, Rejected
from subsched_dagster.text import one_line

_PERMISSIONS = {
    "/check-runs": "Checks",
    "/status": "Commit statuses",
    "/actions/": "Actions",
    "/pulls": "Pull requests",
    "/issues": "Issues",
    "/collaborators": "Metadata",
}
_THROTTLED = {403: "rate limit|abuse detection", 422: r"\babuse\b|submitted too quickly", 429: ""}


class TokenRefused(Outage):
    pass


class NotAllowed(Outage):
    """A 405, which only a merge expects."""


class Conflicting(Outage):
    """A 409, likewise."""


def refusal(response: httpx.Response, renewal: str) -> SubschedError:
    """Return the error that a failed reply stands for, with what the operator can do about it.

    `renewal` is the advice for credentials that are not accepted.
    """
    try:
        reply = response.json()
        said = " ".join([reply["message"], *(json.dumps(error) for error in reply.get("errors", []))])
    except (ValueError, KeyError, TypeError):
        said = response.reason_phrase
    status = response.status_code
    what = f"GitHub answered {status} to {response.request.method} {response.url.path}: {one_line(said, 400)}"
    wait = int(header) if (header := response.headers.get("retry-after", "")).isdecimal() else None
    if status in _THROTTLED and re.search(_THROTTLED[status], said, re.IGNORECASE):
        return Outage(FORGE, "GitHub's rate limit is reached", retry_after=wait or 60)
    if status == 401:
        return TokenRefused(FORGE, f"{what}; {renewal}", lasting=True)
    if status == 403:
        if "x-github-sso" in response.headers or "SAML" in said:
            return Outage(FORGE, f"{what}; authorize the token for that organization", lasting=True)
        if "locked" in said:
            return Outage(FORGE, what, lasting=True)
        permission = next((name for part, name in _PERMISSIONS.items() if part in response.url.path), "Contents")
        needed = (
            response.headers.get("x-accepted-github-permissions") or f"the repo scope, or the {permission} permission"
        )
        return Outage(FORGE, f"{what}; the token needs {needed}", lasting=True)
    if status in (404, 410, 451):
        return NotFound(what)
    if status == 422:
        return Rejected(what)
    return {405: NotAllowed, 409: Conflicting}.get(status, Outage)(FORGE, what, retry_after=wait)
