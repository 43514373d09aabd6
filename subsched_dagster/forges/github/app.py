"""Gets the tokens of a GitHub App. Each lasts an hour, and stays in this process's memory."""

import time
from collections.abc import Callable
from datetime import datetime
from threading import Lock

import jwt
from pydantic import BaseModel

from subsched_dagster.config.forge import App
from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.shared.api import adapter_of, parse

_LEAST_SECONDS = 600
"""A token with less than this left is renewed, so that it outlasts a push."""
Call = Callable[[str, str, str], bytes]
"""Makes a request with this method, path and bearer token, and returns the reply's body."""


class _Installation(BaseModel):
    id: int


class AppToken(BaseModel):
    token: str
    expires_at: datetime
    permissions: dict[str, str] = {}


_tokens: dict[tuple[str, str, App], AppToken] = {}
_renewing = Lock()


def app_token(app: App, api_url: str, repo: str, call: Call, *, renew: bool = False) -> AppToken:
    """Return a token of the App's installation on the repository."""
    key = (api_url, repo.partition("/")[0].casefold(), app)
    with _renewing:
        if renew or key not in _tokens or _tokens[key].expires_at.timestamp() - time.time() < _LEAST_SECONDS:
            _tokens[key] = _new_token(app, repo, call)
        return _tokens[key]


def _new_token(app: App, repo: str, call: Call) -> AppToken:
    proof = _proof(app)
    try:
        found = parse("GitHub", call("GET", f"/repos/{repo}/installation", proof), adapter_of(_Installation))
        reply = call("POST", f"/app/installations/{found.id}/access_tokens", proof)
    except NotFound:
        raise Outage(FORGE, f"the App {app.id} is not installed on {repo}; install it", lasting=True) from None
    return parse("GitHub", reply, adapter_of(AppToken))


def _proof(app: App) -> str:
    """Return the signed claim to be the App. It is dated back, in case this machine's clock is ahead of GitHub's."""
    now, path = int(time.time()), app.private_key_file
    try:
        return jwt.encode({"iat": now - 60, "exp": now + 480, "iss": app.id}, path.read_bytes(), "RS256")
    except OSError as error:
        raise Outage(FORGE, f"cannot read the App's key {path}: {error.strerror}", lasting=True) from None
    except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
        reason = f"{path} is not an App's private key; give the .pem file as GitHub made it"
        raise Outage(FORGE, reason, lasting=True) from None
