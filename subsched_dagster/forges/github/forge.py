"""Puts GitHub's parts together as one forge."""

from contextlib import AbstractContextManager

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import Caution, Outage, SubschedError
from subsched_dagster.forges.github.ci import GitHubCi
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.github.host import GitHubHost
from subsched_dagster.forges.github.people import GitHubPeople
from subsched_dagster.forges.github.tracker import GitHubTracker
from subsched_dagster.forges.shared.remote import Remote
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.store.database import Store
from subsched_dagster.workspace.repository import Repository


class GitHubForge:
    def __init__(self, slug: str, settings: Settings, store: Store, repository: Repository) -> None:
        self.client = Client(settings.forge.api_url, store)
        self.repo = Repo(self.client, slug, settings.forge_section)
        self.tracker = GitHubTracker(self.client, self.repo, settings)
        self.people = GitHubPeople(self.client, self.repo)
        remote = Remote(self.client, lambda: self.repo.details.clone_url, repository)
        self.host = GitHubHost(self.client, self.repo, self.people, settings, remote)
        self.ci = GitHubCi(self.client, self.repo)

    @property
    def token(self) -> str:
        return self.client.token

    def connected(self) -> AbstractContextManager[None]:
        return self.client.connected()

    def is_isolated(self, outage: Outage) -> bool:
        return self.repo.is_isolated(outage)

    def check_access(self) -> str:
        self.repo.check_push()
        try:
            scopes = self.client.scopes()
        except Outage:  # an App's token has no user
            scopes = None
        if scopes is None:
            raise Caution("the token shows no scopes; it needs to read issues, and to write contents and pull requests")
        if not {"repo", "public_repo"} & set(scopes):
            raise SubschedError("the token lacks the repo scope; run: gh auth refresh --scopes repo")
        return f"{self.repo.details.full_name}, with the scopes {', '.join(scopes)}"
