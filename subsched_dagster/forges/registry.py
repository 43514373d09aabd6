"""Lists the kinds of forge, and connects a project to its own. No module outside `forges` knows which that is."""

import re

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import FORGE, InvalidInput, Outage
from subsched_dagster.forges.base import Forge, ForgeKind, Origin
from subsched_dagster.forges.github.kind import GitHub
from subsched_dagster.scheduling.checkout import Checkout
from subsched_dagster.store.database import Store
from subsched_dagster.workspace.repository import Repository

KINDS: dict[str, ForgeKind] = {"github": GitHub()}
TOKEN_VARIABLES = tuple(name for kind in KINDS.values() for name in kind.variables)
"""The environment variables that a process needs to find the token of any forge."""
_REMOTE = re.compile(r"(?:\w+://)?(?:[^@/]+@)?(?P<host>[\w.-]+)(?::\d+)?[:/]+(?P<repo>[\w-]+/[\w.-]+?)(?:\.git)?/?")


def kind_of(settings: Settings) -> ForgeKind:
    """Return the kind of forge that the settings describe. They have a section for GitHub alone."""
    return KINDS["github"]


def connect(checkout: Checkout, settings: Settings, store: Store, repository: Repository) -> Forge:
    """Return the project's forge. Nothing is requested until it is used."""
    if not (slug := repo_of(checkout, settings)):
        reason = f"no repository is named; set {repo_setting(settings)}, or pass --repo owner/name"
        raise Outage(FORGE, reason, lasting=True)
    check_repo(checkout, settings)
    return kind_of(settings).connect(slug, settings, store, repository)


def recognize(remote_url: str) -> Origin:
    """Return the repository and the API that a git remote's address names, without a request."""
    if not (remote := _REMOTE.fullmatch(remote_url)):
        return Origin()
    origins = (kind.recognize(remote["host"].lower(), remote["repo"]) for kind in KINDS.values())
    return next(filter(None, origins), Origin())


def repo_setting(settings: Settings) -> str:
    """Return the name of the setting that holds the repository, for a message."""
    return f"{kind_of(settings).section}.repo"


def repo_of(checkout: Checkout, settings: Settings) -> str | None:
    """Return the project's repository as `owner/name`, from `--repo`, the settings, or the issues that it has."""
    return checkout.repo or settings.forge.repo or checkout.issues_from


def check_repo(checkout: Checkout, settings: Settings) -> None:
    """Refuse another repository or server than the queued issues came from, since a key is a bare issue number."""
    known, slug = checkout.issues_from, repo_of(checkout, settings)
    if known and slug and known.casefold() != slug.casefold():
        raise InvalidInput(f"this checkout's queue holds issues of {known}; use another checkout for {slug}")
    if checkout.issues_api not in (None, settings.forge.api_url):
        setting = f"{kind_of(settings).section}.api_url"
        raise InvalidInput(f"this checkout's queue holds issues from {checkout.issues_api}; set {setting} to it")
