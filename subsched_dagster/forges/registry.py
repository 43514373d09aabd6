"""Lists the kinds of forge, and connects a project to its own. No module outside `forges` knows which that is."""

import re

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import FORGE, InvalidInput, Outage
from subsched_dagster.forges.base import Forge, ForgeKind, Origin, RemoteAddress
from subsched_dagster.forges.gitea.kind import Gitea
from subsched_dagster.forges.github.kind import GitHub
from subsched_dagster.scheduling.checkout import Checkout
from subsched_dagster.store.database import Store
from subsched_dagster.workspace.repository import Repository

KINDS: dict[str, ForgeKind] = {"github": GitHub(), "gitea": Gitea()}
TOKEN_VARIABLES = tuple(name for kind in KINDS.values() for name in kind.variables)
"""The environment variables that a process needs to find the token of any forge."""
_REMOTE = re.compile(
    r"(?:(?P<scheme>\w+)://)?(?:[^@/]+@)?(?P<host>[\w.-]+)(?P<port>:\d+)?[:/]+"
    r"(?P<folder>(?(scheme)(?:[\w.-]+/)*?))(?P<repo>[\w.-]+/[\w.-]+?)(?:\.git)?/?"
)


def kind_of(settings: Settings) -> ForgeKind:
    return KINDS[settings.forge.kind]


def connect(checkout: Checkout, settings: Settings, store: Store, repository: Repository) -> Forge:
    """Return the project's forge. Nothing is requested until it is used."""
    if not (slug := repo_of(checkout, settings)):
        reason = f"no repository is named; set {repo_setting(settings)}, or pass --repo owner/name"
        raise Outage(FORGE, reason, lasting=True)
    check_repo(checkout, settings)
    return kind_of(settings).connect(slug, settings, store, repository)


def recognize(remote_url: str, *, ask: bool = False) -> Origin:
    """Return the repository and the API that a git remote's address names.

    With `ask`, a server whose name says nothing is asked what it is, without any token.
    """
    if not (parts := _REMOTE.fullmatch(remote_url)) or parts["scheme"] == "file":
        return Origin()
    host = parts["host"].lower()
    site = f"https://{host}"
    if parts["scheme"] in ("http", "https"):
        site = f"{parts['scheme']}://{host}{parts['port'] or ''}/{parts['folder']}".rstrip("/")
    origins = (kind.recognize(RemoteAddress(host, site, parts["repo"]), ask=ask) for kind in KINDS.values())
    return next(filter(None, origins), Origin())


def repo_setting(settings: Settings) -> str:
    """Return the name of the setting that holds the repository, for a message."""
    return f"{settings.forge_section}.repo"


def repo_of(checkout: Checkout, settings: Settings) -> str | None:
    """Return the project's repository as `owner/name`, from `--repo`, the settings, or the issues that it has."""
    return checkout.repo or settings.forge.repo or checkout.issues_from


def check_repo(checkout: Checkout, settings: Settings) -> None:
    """Refuse another repository or server than the queued issues came from, since a key is a bare issue number."""
    known, slug = checkout.issues_from, repo_of(checkout, settings)
    if known and slug and known.casefold() != slug.casefold():
        raise InvalidInput(f"this checkout's queue holds issues of {known}; use another checkout for {slug}")
    if checkout.issues_api not in (None, settings.forge.api_url):
        setting = f"{settings.forge_section}.api_url"
        raise InvalidInput(
            f"this checkout's queue holds issues from {checkout.issues_api}; set {setting} to it, or if that server "
            f"has a new address, run `subsched projects move {checkout.name} . --new-address`"
        )
