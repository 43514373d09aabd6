"""Connects a project to its forge. No module outside `forges` knows which forge that is."""

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import FORGE, InvalidInput, Outage
from subsched_dagster.forges.base import Forge
from subsched_dagster.scheduling.checkout import Checkout
from subsched_dagster.store.database import Store
from subsched_dagster.workspace.repository import Repository


def connect(checkout: Checkout, settings: Settings, store: Store, repository: Repository) -> Forge:
    from subsched_dagster.forges.github.forge import GitHubForge  # githubkit takes a second to import

    if not (slug := repo_of(checkout, settings)):
        raise Outage(FORGE, "no repository is named; set github.repo, or pass --repo owner/name", lasting=True)
    check_repo(checkout, settings)
    return GitHubForge(slug, settings, store, repository)


def repo_of(checkout: Checkout, settings: Settings) -> str | None:
    """Return the project's repository as `owner/name`, from `--repo`, the settings, or the issues that it has."""
    return checkout.repo or settings.forge.repo or checkout.issues_from


def check_repo(checkout: Checkout, settings: Settings) -> None:
    """Refuse another repository or server than the queued issues came from, since a key is a bare issue number."""
    known, slug = checkout.issues_from, repo_of(checkout, settings)
    if known and slug and known.casefold() != slug.casefold():
        raise InvalidInput(f"this checkout's queue holds issues of {known}; use another checkout for {slug}")
    if checkout.issues_api not in (None, settings.forge.api_url):
        raise InvalidInput(f"this checkout's queue holds issues from {checkout.issues_api}; set github.api_url to it")
