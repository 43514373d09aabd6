"""The registry of built-in agents, and their saved logins. Other packages reach a provider only through here."""

from contextlib import AbstractContextManager, suppress
from datetime import timedelta
from importlib import import_module

from filelock import FileLock

from subsched_dagster.agents.secrets import read_secrets, readable_secrets
from subsched_dagster.agents.subscription import Provider, RefreshRequest
from subsched_dagster.config.providers import BUILT_IN
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import Home
from subsched_dagster.lifecycle.outcome import Reading
from subsched_dagster.sandbox.base import Credential, Sandbox, SandboxLost
from subsched_dagster.sandbox.kubernetes.cluster import Cluster
from subsched_dagster.store.database import Store
from subsched_dagster.store.leases import leased

LOGIN_LEASE = timedelta(seconds=130)
"""A worker that is cut off ends within a minute, and a refresh that it has started ends within another."""
PROVIDERS: dict[str, Provider] = {name: import_module(f"subsched_dagster.agents.{name}").PROVIDER for name in BUILT_IN}


def read_credentials(settings: Settings, name: str) -> tuple[Credential, ...]:
    """Read a provider's login or a command agent's secrets, or raise `InvalidInput` with the remedy."""
    if name in PROVIDERS:
        return (PROVIDERS[name].credential(settings.isolation.auth.of(name)),)
    return read_secrets(settings, name)


def usable_credentials(settings: Settings) -> dict[str, tuple[Credential, ...]]:
    """Return the credentials of each enabled agent that needs some and has them all."""
    found = {}
    for name in settings.agents_with_login:
        with suppress(InvalidInput):
            found[name] = read_credentials(settings, name)
    return found


def agent_secrets(settings: Settings) -> list[str]:
    """Return every secret that an agent's sandbox is given, and that must therefore never be published."""
    logins = [each for name, found in usable_credentials(settings).items() if name in PROVIDERS for each in found]
    return [*(secret for each in logins for secret in (each.value, *each.secrets)), *readable_secrets(settings)]


def login_lock(home: Home, store: Store, name: str) -> AbstractContextManager[object]:
    """Return the lock that is held by whatever may rewrite a provider's login file."""
    if Cluster.find():
        return leased(store, f"{name}-login", LOGIN_LEASE, doubt=SandboxLost)
    return FileLock(home.lock(f"{name}-login"))


def fresh_credential(
    name: str, settings: Settings, home: Home, store: Store, sandbox: Sandbox, owner: str
) -> Credential:
    """Return a credential that outlasts a call, after renewing the login and the stored reading if they need it."""
    if not (refresh := PROVIDERS[name].refresh):
        return PROVIDERS[name].credential(settings.isolation.auth.of(name))

    def save_reading(reading: Reading) -> None:
        with store.write() as ledger:
            ledger.put_capacity(ledger.capacity(name).but(reading=reading))

    folder, call_length = settings.isolation.auth.of(name), timedelta(seconds=settings.execution.agent_timeout_seconds)
    with login_lock(home, store, name):
        with store.read() as ledger:  # under the lock, so that a refresh that has just ended is not repeated
            capacity, now = ledger.capacity(name), ledger.now
        return refresh(RefreshRequest(sandbox, folder, owner, capacity, now, call_length, save_reading))
