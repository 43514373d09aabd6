"""Looks up the project's repository on its forge, for the tracker, the host, the people and the CI."""

from functools import cached_property

from subsched_dagster.errors import FORGE, Outage, Unpushable
from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.shared.api import Api, RepoDetails


class Repo:
    def __init__(self, api: Api, slug: str, section: str) -> None:
        self._api, self._slug, self._section = api, slug, section
        self.named_path = f"/repos/{slug}"
        self._is_assumed = False

    @cached_property
    def details(self) -> RepoDetails:
        return self._look_up()

    def _look_up(self) -> RepoDetails:
        try:
            return self._ask()
        except NotFound:
            missing = f"{self._api.name} has no repository {self._slug} that the token may read"
            raise Outage(FORGE, f"{missing}; check {self._section}.repo and the token", lasting=True) from None

    @property
    def path(self) -> str:
        """Its path in the API. Whoever finds nothing there must `confirm` first, or lost access reads as a deletion."""
        return f"/repos/{self.details.full_name}"

    def ref(self, repo: str, number: int) -> str:
        """Return how a dependency names an issue: `7` in this repository, and `owner/repo#7` in another."""
        return str(number) if repo.casefold() == self.details.full_name.casefold() else f"{repo}#{number}"

    def assume(self, details: RepoDetails | None) -> None:
        """Go by the details that an earlier request has found, if there are any."""
        if details and "details" not in vars(self):
            self.details, self._is_assumed = details, True

    def confirm(self) -> None:
        """Look the repository up, if its details are only assumed. They prove neither its name nor access to it."""
        if self._is_assumed:
            self.details, self._is_assumed = self._look_up(), False

    def check_push(self, *, has_user: bool = True) -> None:
        """An App's token has no user, so the permissions that are shown to it say nothing."""
        if self.details.archived:
            raise Unpushable(f"{self.details.full_name} is archived, so it takes no push; unarchive it")
        if has_user and self.details.permissions and not self.details.permissions.get("push"):
            raise Unpushable(f"the token's user may not push to {self.details.full_name}; ask for write access")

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
        return self._api.get(self.named_path, RepoDetails)
