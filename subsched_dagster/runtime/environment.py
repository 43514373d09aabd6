"""The environment variables that subsched's processes inherit. It is an allowlist, as a shell holds many secrets."""

import os
from contextlib import suppress
from fnmatch import fnmatchcase

from subsched_dagster.config.notifications import URLS_VARIABLE
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges.registry import TOKEN_VARIABLES
from subsched_dagster.home import Home
from subsched_dagster.project import settings_of
from subsched_dagster.runtime import storage
from subsched_dagster.sandbox.kubernetes.cluster import CLUSTER_ACCESS
from subsched_dagster.scheduling.checkout import Checkout
from subsched_dagster.store.database import Store

SUPERVISED_VARIABLE = "SUBSCHED_SUPERVISED"
"""Set in every process under subsched's own supervisor, and not under another daemon, such as `dagster dev`."""
PASS_VARIABLE = "SUBSCHED_PASS_OF"
"""Set by the launcher in the worker of a pass, to the project's name."""
_BASIC = (
    *("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "XDG_*", "LANG", "LC_*", "LOCALE_ARCHIVE", "TZ", "TZDIR"),
    *("PYTHON[A-Z]*", "PYTHON_GIL", "VIRTUAL_ENV", "LD_*", "DYLD_*", "NIX_LD*", "DEVELOPER_DIR", "GIT_EXEC_PATH"),
    *("SSL_CERT_*", "NIX_SSL_CERT_FILE", "*_CA_BUNDLE", "GIT_SSL_CA*", "OPENSSL_CONF"),
    *("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"),
    *("DAGSTER_HOME", "DAGSTER_GRPC_*", SUPERVISED_VARIABLE, "SUBSCHED_WORKER_NETWORK", "SUBSCHED_UI_HOSTS"),
    *CLUSTER_ACCESS,
)
_SIGNING = ("SSH_AUTH_SOCK", "GNUPGHOME")
_POSTGRES = ("PG[A-Z]*", "KRB5*")
FORGE_ACCESS = (
    *TOKEN_VARIABLES,
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
)
"""The variables that give access to a forge. The proxies count, as a proxy's address may hold a password."""
NOTIFICATIONS = (URLS_VARIABLE, "DISPLAY", "WAYLAND_DISPLAY")


def secrets_of(checkout: Checkout, settings: Settings) -> list[str]:
    """Return the variables that hold its agents' secrets, and those that lead to the key that signs its commits."""
    return [*settings.secret_variables, *(_SIGNING if checkout.identity.signing is not None else ())]


def secret_variables(store: Store) -> list[str]:
    """Return the variables that the passes of any project need beside those of the forge."""
    with store.read() as ledger:
        checkouts = ledger.projects()
    names = []
    for checkout in checkouts:
        with suppress(InvalidInput):  # bad settings in one project leave the others running
            names += secrets_of(checkout, settings_of(checkout))
    return names


def environment(home: Home, *needs: str) -> dict[str, str]:
    """Return the variables for a process that opens the store and Dagster's storage, and those that `needs` match."""
    patterns = (*_BASIC, *(_POSTGRES if home.database_url else ()), *needs)
    kept = {name: value for name, value in os.environ.items() if any(fnmatchcase(name, each) for each in patterns)}
    return kept | home.variables | storage.variables(home)
