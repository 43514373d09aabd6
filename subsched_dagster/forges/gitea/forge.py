"""Puts Gitea's parts together as one forge."""

from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import Caution, Outage, Unpushable
from subsched_dagster.forges.base import Activity, News, NotFound
from subsched_dagster.forges.gitea.ci import GiteaCi
from subsched_dagster.forges.gitea.client import Client
from subsched_dagster.forges.gitea.host import GiteaHost
from subsched_dagster.forges.gitea.issues import Issue, ListedIssue
from subsched_dagster.forges.gitea.merger import GiteaMerger
from subsched_dagster.forges.gitea.people import GiteaPeople
from subsched_dagster.forges.gitea.rules import check_rules
from subsched_dagster.forges.gitea.tracker import GiteaTracker
from subsched_dagster.forges.shared.memos import Memos
from subsched_dagster.forges.shared.remote import Remote
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.store.database import Store
from subsched_dagster.workspace.repository import Repository

_UNLIMITED = 10_000


class _Cursor(BaseModel):
    newest: datetime | None = None


class GiteaForge:
    def __init__(self, slug: str, settings: Settings, store: Store, repository: Repository) -> None:
        self.client = client = Client(settings.forge.api_url)
        self.repo = repo = Repo(client, slug, settings.forge_section)
        self._memos = memos = Memos(client.api_url, repo, store)
        self._identity = repository.identity
        remote = Remote(client, lambda: f"{client.site}/{repo.details.full_name}.git", repository)
        self.tracker = GiteaTracker(client, repo, settings, memos)
        self.people = GiteaPeople(client, repo, settings, memos)
        self.host = GiteaHost(client, repo, self.people, settings, remote, memos)
        self.ci = GiteaCi(client, repo)
        self.merger = GiteaMerger(client, repo)

    @property
    def token(self) -> str:
        return self.client.token

    def connected(self) -> AbstractContextManager[None]:
        return self.client.connected()

    def assume_unchanged(self) -> None:
        """Gitea limits no requests, so nothing is assumed."""

    def is_isolated(self, outage: Outage) -> bool:
        return self.repo.is_isolated(outage)

    def news(self, pulls: Collection[int]) -> News:
        """Gitea has no marks, so each poll reads every open pull request."""
        since = self._memos.get("cursor", _Cursor).newest or datetime.now(UTC) - timedelta(days=1)
        query = {"state": "all", "since": since.isoformat(timespec="seconds")}
        listed: list[ListedIssue] = self.client.pages(f"{self.repo.path}/issues", ListedIssue, query)  # type: ignore[arg-type]
        issues = [each for each in listed if isinstance(each, Issue)]
        recent = self._memos.recent(
            {
                each.number: Activity(f"{each.updated_at} {each.comments} {each.label_names}", each.comments)
                for each in issues
            }
        )
        if (newest := max((each.updated_at for each in issues), default=since)) != since:
            self._memos.put("cursor", _Cursor(newest=newest))
        return News(recent, {})

    def spare_writes(self) -> int:
        return _UNLIMITED

    def check_push(self) -> None:
        self.repo.check_push()
        details = self.repo.details
        if not (details.has_issues and details.has_pull_requests):
            what = "pull requests" if details.has_issues else "issues"
            raise Unpushable(f"{what} are turned off in {details.full_name}; turn them on in its settings")
        # A token cannot list its scopes. An empty edit of number 0, which never exists, is refused for a missing one.
        for kind in ("issues", "pulls"):
            try:
                with suppress(NotFound):
                    self.client.write("PATCH", f"{self.repo.path}/{kind}/0", {})
            except Outage as outage:
                raise Unpushable(str(outage)) if outage.lasting else outage from None
        check_rules(self.client, self.repo, self.host.refusals, self._identity)
        self.host.refusals.check()

    def check_access(self) -> str:
        self.check_push()
        if warning := self.people.writers.check():
            raise Caution(warning)
        return f"{self.repo.details.full_name}, with a token that may write issues and pull requests"
