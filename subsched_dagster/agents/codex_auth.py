"""Codex's `auth.json`, and the copy without a refresh token that an agent's sandbox gets."""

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


def credential(folder: Path | None) -> Credential:
    """A refresh token may work only once, so one spent in a discarded container would end the login."""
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
    try:
        claims = json.loads(login.value)["tokens"]["access_token"].split(".")[1]
        return datetime.fromtimestamp(json.loads(base64.urlsafe_b64decode(claims + "==="))["exp"], UTC)
    except (ValueError, LookupError, TypeError):
        return None
