"""Checks and reads the long-lived token that is Claude Code's login."""

import re
from pathlib import Path

from subsched_dagster.agents.base import Metered, NotLoggedIn
from subsched_dagster.errors import InvalidInput
from subsched_dagster.sandbox.base import Credential
from subsched_dagster.sandbox.credentials import read_secret

TOKEN_FILE = "oauth-token"


def token_to_save(text: str) -> str:
    """Return a token that was printed or pasted, once it is known to be a subscription's."""
    if re.search(r"\bsk-(ant-api|ant-admin|(?!ant-))", text) and not text.startswith("sk-ant-oat"):
        raise InvalidInput("that is an API key, which is billed per token; give what `claude setup-token` prints")
    if not re.fullmatch(r"[\w.~+/=-]+", text, re.ASCII):
        raise InvalidInput("expected only the token that `claude setup-token` prints, on one line")
    return text


def read_credential(folder: Path | None) -> Credential:
    """Read the token in an auth folder, and refuse an API key."""
    if not folder or not folder.exists() or not (token := read_secret(folder, TOKEN_FILE)):
        raise NotLoggedIn(f"claude has no {TOKEN_FILE} in isolation.auth.claude; run `subsched login claude`")
    if not re.fullmatch(r"[!-~]+", token):
        raise InvalidInput(f"{folder / TOKEN_FILE} must hold the token that `claude setup-token` prints, on one line")
    if token.startswith(("sk-ant-api", "sk-ant-admin")):
        raise Metered(f"{folder / TOKEN_FILE} holds an API key, which is billed per token; run `subsched login claude`")
    return Credential("CLAUDE_CODE_OAUTH_TOKEN", token)
