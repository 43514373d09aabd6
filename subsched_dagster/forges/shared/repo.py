"""Looks up the project's repository on its forge, for the tracker, the host, the people and the CI."""

from functools import cached_property

from subsched_dagster.errors import FORGE, Outage, SubschedError
from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.shared.api import Api, RepoDetails


class Repo:
    def __init__(self, api: Api, slug: str, section: str) -> None:
        self._api, self._slug, self._section = api, slug, section

    @cached_property
    def details(self) -> RepoDetails:
        try:
            return self._ask()
        except NotFound:
            missing = f"{self._api.name} has no repository {self._slug} that the token may read"
            raise Outage(FORGE, f"{missing}; check {self._section}.repo and the token", lasting=True) from None

    @property
    def path(self) -> str:
        """Its path in the API. It is looked up first, so that lost access never reads as a deleted issue."""
        return f"/repos/{self.details.full_name}"

    def ref(self, repo: str, number: int) -> str:
        """Return how a dependency names an issue: `7` in this repository, and `owner/repo#7` in another."""
        return str(number) if repo.casefold() == self.details.full_name.casefold() else f"{repo}#{number}"

    def check_push(self) -> None:
        if self.details.archived:
            raise SubschedError(f"{self.details.full_name} is archived, so it takes no push; unarchive it")
        if self.details.permissions and not self.details.permissions.get("push"):
            raise SubschedError(f"the token's user may not push to {self.details.full_name}; ask for write access")

    def is_isolated(self, outage: Outage) -> bool:
        """Say whether a failure is that of one issue or pull request, by asking for the repository again."""
        if outage.service != FORGE or outage.retry_after:
            return False
        try:
            self._ask()
        except (NotFound, Outage):
            return False
        return True

    def _ask(self) -> RepoDetails:
        return self._api.get(f"/repos/{self._slug}", RepoDetails)
