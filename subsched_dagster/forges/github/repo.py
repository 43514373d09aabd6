"""Looks up the project's repository on GitHub, for the tracker, the host, the people and the CI."""

from functools import cached_property

from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.github.replies import Repo


class GitHubRepo:
    def __init__(self, client: Client, slug: str) -> None:
        self._client, self._slug = client, slug

    @cached_property
    def details(self) -> Repo:
        try:
            return self._ask()
        except NotFound:
            reason = f"GitHub has no repository {self._slug} that the token may read; check github.repo and the token"
            raise Outage(FORGE, reason, lasting=True) from None

    @property
    def path(self) -> str:
        """Its path in the API. It is looked up first, so that lost access never reads as a deleted issue."""
        return f"/repos/{self.details.full_name}"

    def is_isolated(self, outage: Outage) -> bool:
        """Say whether a failure is that of one issue or pull request, by asking for the repository again."""
        if outage.service != FORGE or outage.retry_after:
            return False
        try:
            self._ask()
        except (NotFound, Outage):
            return False
        return True

    def _ask(self) -> Repo:
        return self._client.get(f"/repos/{self._slug}", Repo)
