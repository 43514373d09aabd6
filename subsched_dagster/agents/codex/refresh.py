"""Decides when Codex's login is renewed and its quota is read."""

from datetime import timedelta

from subsched_dagster.agents.base import Metered
from subsched_dagster.agents.codex.account import read_account
from subsched_dagster.agents.codex.credential import expiry, read_credential
from subsched_dagster.agents.codex.hosts import LOGIN_HOST
from subsched_dagster.agents.subscription import RefreshRequest
from subsched_dagster.errors import InvalidInput
from subsched_dagster.lifecycle.outcome import AgentState
from subsched_dagster.sandbox.base import Credential

_EXPIRY_MARGIN = timedelta(minutes=10)


def refresh_login(request: RefreshRequest) -> Credential:
    """Return a credential that outlasts a call. Codex is asked only if the login or the reading is too old."""
    login = read_credential(request.folder)
    assert request.folder
    was_refused = request.capacity.last_refusal is AgentState.AUTH_ERROR
    renew = was_refused or _expires_within(login, request, request.call_length + _EXPIRY_MARGIN)
    if not renew and request.capacity.is_fresh(request.now):
        return login
    account = read_account(request.sandbox, request.folder, request.owner, renew=renew)
    if account.type not in (None, "chatgpt"):
        raise Metered(f"codex is logged in with {account.type}, not a subscription; run `subsched login codex`")
    if account.reading:
        request.save_reading(account.reading)
    login = read_credential(request.folder)
    if _expires_within(login, request, _EXPIRY_MARGIN):
        raise InvalidInput(
            "its login has expired, and could not be refreshed; "
            f"if {LOGIN_HOST} can be reached, run `subsched login codex`"
        )
    return login


def _expires_within(login: Credential, request: RefreshRequest, time: timedelta) -> bool:
    return (expires := expiry(login)) is not None and expires < request.now + time
