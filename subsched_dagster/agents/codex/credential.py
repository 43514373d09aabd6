"""Checks and reads the `auth.json` that is Codex's login."""

import base64
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from subsched_dagster.agents.base import Metered, NotLoggedIn
from subsched_dagster.errors import InvalidInput
from subsched_dagster.sandbox.base import Credential
from subsched_dagster.sandbox.credentials import read_secret

AUTH_FILE = "auth.json"


def auth_to_save(text: str) -> str:
    """Return an `auth.json` without any API key, once it is known to be a whole ChatGPT login."""
    try:
        auth = json.loads(text)
    except (ValueError, RecursionError):
        auth = {"OPENAI_API_KEY": text} if text.startswith("sk-") else None
    if not isinstance(auth, dict):
        raise InvalidInput("expected the auth.json that `codex login` writes")
    mode, tokens = auth.get("auth_mode") or "chatgpt", auth.get("tokens")
    if mode == "apikey" or (auth.get("OPENAI_API_KEY") and not tokens):
        raise InvalidInput("that is an API key, which is billed per token; log in to Codex with ChatGPT instead")
    if mode != "chatgpt" or not isinstance(tokens, dict):
        raise InvalidInput("that auth.json is not a ChatGPT login; make one with `codex login`")
    for name in ("id_token", "access_token", "refresh_token"):
        if not (tokens.get(name) and isinstance(tokens[name], str)):
            raise InvalidInput(f"that auth.json has no {name}; make a new one with `codex login`")
    # A ChatGPT login may have a key beside it, which must never be there to fall back on.
    return json.dumps(auth | {"auth_mode": "chatgpt", "OPENAI_API_KEY": None}, indent=2)


def read_credential(folder: Path | None) -> Credential:
    """Return a copy of the login in an auth folder, without its refresh token.

    A refresh token may work only once, so one spent in a discarded container would end the login.
    """
    if not folder or not folder.exists() or not (text := read_secret(folder, AUTH_FILE)):
        raise NotLoggedIn(f"codex has no {AUTH_FILE} in isolation.auth.codex; run `subsched login codex`")
    try:
        login: dict[str, Any] = dict(json.loads(text))
        if login.get("auth_mode") == "apikey" or (login.get("OPENAI_API_KEY") and not login.get("tokens")):
            raise Metered(
                f"{folder / AUTH_FILE} holds an API key, which is billed per token; run `subsched login codex`"
            )
        tokens = {name: str(login["tokens"][name]) for name in ("id_token", "access_token")}
    except (ValueError, TypeError, KeyError):
        raise InvalidInput(f"{folder / AUTH_FILE} is not a ChatGPT login; run `subsched login codex`") from None
    copy = {
        "auth_mode": "chatgpt",
        "last_refresh": datetime.now(UTC).isoformat(),
        "tokens": {**tokens, "refresh_token": "", "account_id": login["tokens"].get("account_id")},
    }
    return Credential("CODEX_LOGIN", json.dumps(copy), tuple(tokens.values()))


def expiry(login: Credential) -> datetime | None:
    """Return when the access token expires, if it says."""
    try:
        claims = json.loads(login.value)["tokens"]["access_token"].split(".")[1]
        return datetime.fromtimestamp(json.loads(base64.urlsafe_b64decode(claims + "==="))["exp"], UTC)
    except (ValueError, LookupError, TypeError):
        return None
