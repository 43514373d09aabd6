"""Puts GitHub's parts together as one forge."""

from contextlib import AbstractContextManager

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import Caution, Outage, SubschedError
from subsched_dagster.forges.github.ci import GitHubCi
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.github.host import GitHubHost
from subsched_dagster.forges.github.people import GitHubPeople
from subsched_dagster.forges.github.repo import GitHubRepo
from subsched_dagster.forges.github.tracker import GitHubTracker
from subsched_dagster.store.database import Store
from subsched_dagster.workspace.repository import Repository


class GitHubForge:
    def __init__(self, slug: str, settings: Settings, store: Store, repository: Repository) -> None:
        self.client = Client(settings.forge.api_url, store)
        self.repo = GitHubRepo(self.client, slug)
        self.tracker = GitHubTracker(self.client, self.repo, settings)
        self.people = GitHubPeople(self.client, self.repo)
        self.host = GitHubHost(self.client, self.repo, self.people, settings, repository)
        self.ci = GitHubCi(self.client, self.repo)

    @property
    def token(self) -> str:
        return self.client.token

    def connected(self) -> AbstractContextManager[None]:
        return self.client.connected()

    def is_isolated(self, outage: Outage) -> bool:
        return self.repo.is_isolated(outage)

    def check_access(self) -> str:
        repo = self.repo.details
        if repo.permissions and not repo.permissions.get("push"):
            raise SubschedError(f"the token's user may not push to {repo.full_name}; ask for write access")
        try:
            scopes = self.client.scopes()
        except Outage:  # an App's token has no user
            scopes = None
        if scopes is None:
            raise Caution("the token shows no scopes; it needs to read issues, and to write contents and pull requests")
        if not {"repo", "public_repo"} & set(scopes):
            raise SubschedError("the token lacks the repo scope; run: gh auth refresh --scopes repo")
        return f"{repo.full_name}, with the scopes {', '.join(scopes)}"
