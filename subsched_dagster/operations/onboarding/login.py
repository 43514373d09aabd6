"""`subsched login`: gets a subscription's login, checks that it is one, and saves it in the provider's auth folder."""

import codecs
import json
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from subsched_dagster.config.settings_file import update_section
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.operations.capacity import logged_in
from subsched_dagster.operations.onboarding.isolation_setup import auth_folders
from subsched_dagster.operations.onboarding.login_flows import Person, claude_setup_token, codex_device_login
from subsched_dagster.project import Project
from subsched_dagster.sandbox.credentials import MAX_BYTES, check_folder


def _claude_token(text: str) -> str:
    if re.search(r"\bsk-(ant-api|ant-admin|(?!ant-))", text) and not text.startswith("sk-ant-oat"):
        raise InvalidInput("that is an API key, which is billed per token; give what `claude setup-token` prints")
    if not re.fullmatch(r"[\w.~+/=-]+", text, re.ASCII):
        raise InvalidInput("expected only the token that `claude setup-token` prints, on one line")
    return text


def _codex_auth(text: str) -> str:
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


@dataclass(frozen=True)
class _Provider:
    file: str
    flow: Callable[[Project, Person], str]
    checked: Callable[[str], str]
    """The text to save. Its refusals never quote what they were given."""
    lock: str | None = None
    """Held by whatever else rewrites the file."""


_PROVIDERS = {
    "claude": _Provider("oauth-token", claude_setup_token, _claude_token),
    "codex": _Provider("auth.json", codex_device_login, _codex_auth, lock="codex-login"),
}


def log_in(project: Project, agent: str, person: Person) -> Path:
    return _fill(project, agent, lambda: _PROVIDERS[agent].flow(project, person), person.say)


def import_login(project: Project, agent: str, read: Callable[[int], bytes], say: Callable[[str], None]) -> Path:
    """Saves a login that was made elsewhere. `read` is given the most bytes that it should return."""
    return _fill(project, agent, lambda: _decoded(read(MAX_BYTES + 1)), say)


def _decoded(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise InvalidInput(f"the input is larger than a credential may be ({MAX_BYTES >> 10} KiB)")
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell's `>` writes
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace").strip()


def _fill(project: Project, agent: str, obtain: Callable[[], str], say: Callable[[str], None]) -> Path:
    isolation, provider = project.settings.isolation, _PROVIDERS[agent]
    if isolation.backend != "container":
        raise InvalidInput(f"{agent} runs only in a container; run `subsched isolation setup` first")
    try:
        folders = auth_folders(project, [agent], say)
    except OSError as error:
        raise InvalidInput(f"cannot make the auth folder {error.filename}: {error.strerror}") from None
    path = Path(folders[agent]).expanduser() / provider.file
    check_folder(path.parent)  # before the person goes to the trouble
    secret = provider.checked(obtain())
    with FileLock(project.home.lock(provider.lock)) if provider.lock else nullcontext():
        _replace(path, secret + "\n")
    if getattr(isolation.auth, agent) is None:
        update_section(project.checkout.settings_file, "isolation", {"auth": folders})
    logged_in(project, agent)
    return path


def _replace(path: Path, text: str) -> None:
    """All at once, and never readable by others on the way."""
    try:
        descriptor, draft = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
        try:
            with open(descriptor, "w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, path)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise SubschedError(f"cannot write {path}: {error.strerror}") from None
