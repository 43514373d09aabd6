"""Finds the labels that a repository on Gitea can use, which are its own and its organization's."""

from collections.abc import Sequence

from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.gitea.client import Client
from subsched_dagster.forges.shared.api import Label
from subsched_dagster.forges.shared.repo import Repo

_COLOUR = "#d93f0b"


def known_labels(client: Client, repo: Repo) -> tuple[list[Label], bool]:
    """Return the labels, and whether those are all. The token may not be allowed to read the organization's."""
    labels = client.pages(f"{repo.path}/labels", Label)
    try:
        return labels + client.pages(f"/orgs/{repo.details.full_name.partition('/')[0]}/labels", Label), True
    except NotFound:  # the repository is a user's
        return labels, True
    except Outage as outage:
        if not outage.lasting:
            raise
        return labels, False


def label_ids(client: Client, repo: Repo, names: Sequence[str]) -> list[int]:
    """Return the ids of these labels, and make those that do not exist."""
    ids = {label.name.casefold(): label.id for label in reversed(known_labels(client, repo)[0])}
    return [
        ids.get(name.casefold())
        or client.send("POST", f"{repo.path}/labels", {"name": name, "color": _COLOUR}, Label).id
        for name in names
    ]
