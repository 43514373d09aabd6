"""`subsched login`: gets a subscription's login, checks that it is one, and saves it in the provider's auth folder."""

import codecs
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from subsched_dagster.agents.providers import PROVIDERS, login_lock
from subsched_dagster.agents.subscription import LoginFailed, LoginRequest, Person
from subsched_dagster.config.settings_file import update_section
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.operations.capacity import logged_in
from subsched_dagster.operations.onboarding.isolation_setup import auth_folders
from subsched_dagster.project import Project
from subsched_dagster.sandbox.base import owner_of
from subsched_dagster.sandbox.credentials import MAX_BYTES, check_folder


def log_in(project: Project, agent: str, person: Person) -> Path:
    """Run the provider's own login in a sandbox, save the result, and return its file."""
    return _save_login(project, agent, lambda: _run_login(project, agent, person), person.say)


def import_login(project: Project, agent: str, read: Callable[[int], bytes], say: Callable[[str], None]) -> Path:
    """Save a login that was made elsewhere, and return its file. `read` is given the most bytes that it may return."""
    return _save_login(project, agent, lambda: _decoded(read(MAX_BYTES + 1)), say)


def _run_login(project: Project, agent: str, person: Person) -> str:
    project.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="login-", dir=project.folder) as scratch:
        request = LoginRequest(person, project.sandbox, Path(scratch), owner_of(project.name, "-login"))
        try:
            return PROVIDERS[agent].log_in(request)
        except LoginFailed as failure:
            advice = f"Try again, or log in elsewhere and use `subsched login {agent} --stdin`"
            raise SubschedError(f"{str(failure).rstrip('.')}. Nothing was saved. {advice}") from None


def _decoded(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise InvalidInput(f"the input is larger than a credential may be ({MAX_BYTES >> 10} KiB)")
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell's `>` writes
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace").strip()


def _save_login(project: Project, agent: str, obtain: Callable[[], str], say: Callable[[str], None]) -> Path:
    isolation, provider = project.settings.isolation, PROVIDERS[agent]
    if not isolation.contained:
        raise InvalidInput(f"{agent} runs only in a container; run `subsched isolation setup` first")
    try:
        folders = auth_folders(project.settings, [agent], say)
    except OSError as error:
        raise InvalidInput(f"cannot make the auth folder {error.filename}: {error.strerror}") from None
    path = Path(folders[agent]).expanduser() / provider.login_file
    check_folder(path.parent)  # before the person goes to the trouble
    secret = provider.login_to_save(obtain())
    with login_lock(project.home, project.store, agent):
        _write_secret(path, secret + "\n")
    if isolation.auth.of(agent) is None:
        update_section(project.checkout.settings_file, "isolation", {"auth": folders})
    logged_in(project, agent)
    return path


def _write_secret(path: Path, text: str) -> None:
    """Replace a file all at once, without others being able to read it on the way."""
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
