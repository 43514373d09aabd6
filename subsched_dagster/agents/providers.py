"""The registry of built-in agents, and their saved logins. Other packages reach a provider only through here."""

from contextlib import suppress
from datetime import timedelta
from importlib import import_module

from filelock import FileLock

from subsched_dagster.agents.subscription import Provider, RefreshRequest
from subsched_dagster.config.providers import BUILT_IN
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import Home
from subsched_dagster.lifecycle.outcome import Reading
from subsched_dagster.sandbox.base import Credential, Sandbox
from subsched_dagster.store.database import Store

PROVIDERS: dict[str, Provider] = {name: import_module(f"subsched_dagster.agents.{name}").PROVIDER for name in BUILT_IN}


def read_credential(settings: Settings, name: str) -> Credential:
    """Read a provider's credential from its auth folder, or raise `InvalidInput` with the remedy."""
    return PROVIDERS[name].credential(settings.isolation.auth.of(name))


def usable_credentials(settings: Settings) -> dict[str, Credential]:
    """Return the credential of each enabled provider that has a subscription's login."""
    found = {}
    for name in settings.providers:
        with suppress(InvalidInput):
            found[name] = read_credential(settings, name)
    return found


def provider_secrets(settings: Settings) -> list[str]:
    """Return every secret that an agent's sandbox is given, and that must therefore never be published."""
    return [secret for each in usable_credentials(settings).values() for secret in (each.value, *each.secrets)]


def login_lock(home: Home, name: str) -> FileLock:
    """Return the lock that is held by whatever may rewrite a provider's login file."""
    return FileLock(home.lock(f"{name}-login"))


def fresh_credential(
    name: str, settings: Settings, home: Home, store: Store, sandbox: Sandbox, owner: str
) -> Credential:
    """Return a credential that outlasts a call, after renewing the login and the stored reading if they need it."""
    if not (refresh := PROVIDERS[name].refresh):
        return read_credential(settings, name)

    def save_reading(reading: Reading) -> None:
        with store.write() as ledger:
            ledger.put_capacity(ledger.capacity(name).but(reading=reading))

    folder, call_length = settings.isolation.auth.of(name), timedelta(seconds=settings.execution.agent_timeout_seconds)
    with login_lock(home, name):
        with store.read() as ledger:  # under the lock, so that a refresh that has just ended is not repeated
            capacity, now = ledger.capacity(name), ledger.now
        return refresh(RefreshRequest(sandbox, folder, owner, capacity, now, call_length, save_reading))
