"""Puts Gitea's parts together as one forge."""

from contextlib import AbstractContextManager, suppress

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import Caution, Outage, SubschedError
from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.gitea.ci import GiteaCi
from subsched_dagster.forges.gitea.client import Client
from subsched_dagster.forges.gitea.host import GiteaHost
from subsched_dagster.forges.gitea.memos import Memos
from subsched_dagster.forges.gitea.people import GiteaPeople
from subsched_dagster.forges.gitea.tracker import GiteaTracker
from subsched_dagster.forges.shared.api import Written
from subsched_dagster.forges.shared.remote import Remote
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.store.database import Store
from subsched_dagster.workspace.repository import Repository


class GiteaForge:
    def __init__(self, slug: str, settings: Settings, store: Store, repository: Repository) -> None:
        self.client = client = Client(settings.forge.api_url)
        self.repo = repo = Repo(client, slug, settings.forge_section)
        memos = Memos(client, repo, store)
        remote = Remote(client, lambda: f"{client.site}/{repo.details.full_name}.git", repository)
        self.tracker = GiteaTracker(client, repo, settings, memos)
        self.people = GiteaPeople(client, repo, memos)
        self.host = GiteaHost(client, repo, self.people, settings, remote, memos)
        self.ci = GiteaCi(client, repo)

    @property
    def token(self) -> str:
        return self.client.token

    def connected(self) -> AbstractContextManager[None]:
        return self.client.connected()

    def is_isolated(self, outage: Outage) -> bool:
        return self.repo.is_isolated(outage)

    def check_access(self) -> str:
        self.repo.check_push()
        details = self.repo.details
        if not (details.has_issues and details.has_pull_requests):
            what = "pull requests" if details.has_issues else "issues"
            raise SubschedError(f"{what} are turned off in {details.full_name}; turn them on in its settings")
        # A token cannot list its scopes. An empty edit of number 0, which never exists, is refused for a missing one.
        for kind in ("issues", "pulls"):
            with suppress(NotFound):
                self.client.send("PATCH", f"{self.repo.path}/{kind}/0", {}, Written)
        if warning := self.people.writers.check():
            raise Caution(warning)
        return f"{self.repo.details.full_name}, with a token that may write issues and pull requests"
