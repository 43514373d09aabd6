"""Puts GitHub's parts together as one forge."""

from collections.abc import Collection
from contextlib import AbstractContextManager

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import Caution, Outage, Unpushable
from subsched_dagster.forges.base import News
from subsched_dagster.forges.github.ci import GitHubCi
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.github.host import GitHubHost
from subsched_dagster.forges.github.marks import pull_marks
from subsched_dagster.forges.github.merger import GitHubMerger
from subsched_dagster.forges.github.people import GitHubPeople
from subsched_dagster.forges.github.rules import Rules
from subsched_dagster.forges.github.tracker import GitHubTracker
from subsched_dagster.forges.shared.api import RepoDetails
from subsched_dagster.forges.shared.memos import Memos
from subsched_dagster.forges.shared.remote import Remote
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.store.database import Store
from subsched_dagster.workspace.repository import Repository

_APP_NEEDS = ("contents", "pull_requests", "issues")


class GitHubForge:
    def __init__(self, slug: str, settings: Settings, store: Store, repository: Repository) -> None:
        self.client = Client(settings.forge, slug, store)
        self.repo = Repo(self.client, slug, settings.forge_section)
        self._memos, self._rules = Memos(settings.forge.api_url, self.repo, store), Rules(self.client, self.repo)
        self._identity = repository.identity
        self.tracker = GitHubTracker(self.client, self.repo, settings, self._memos)
        self.people = GitHubPeople(self.client, self.repo, settings, self._memos)
        remote = Remote(self.client, lambda: self.repo.details.clone_url, repository)
        self.host = GitHubHost(self.client, self.repo, self.people, settings, remote)
        self.ci = GitHubCi(self.client, self.repo, self._rules)
        self.merger = GitHubMerger(self.client, self.repo, self._rules)

    @property
    def token(self) -> str:
        return self.client.token

    def connected(self) -> AbstractContextManager[None]:
        return self.client.connected()

    def assume_unchanged(self) -> None:
        self.repo.assume(self.client.cached(self.repo.named_path, RepoDetails))

    def is_isolated(self, outage: Outage) -> bool:
        return self.repo.is_isolated(outage)

    def news(self, pulls: Collection[int]) -> News:
        """What has changed lately is as the last `catch_up` has found it."""
        self.assume_unchanged()
        return News(self._memos.recent({}), pull_marks(self.client, self.repo.details.full_name, sorted(pulls)))

    def spare_writes(self) -> int:
        return self.client.budget.spare()

    def check_push(self) -> None:
        self._check_push()

    def check_access(self) -> str:
        scopes, name = self._check_push(), self.repo.details.full_name
        if scopes is None:
            raise Caution("the token shows no scopes; it needs to read issues, and to write contents and pull requests")
        if not scopes:
            return f"{name}, with the token of an App or of Actions, which may push"
        lacking = "" if "workflow" in scopes else "; without `workflow`, it cannot push a change to a workflow"
        return f"{name}, with the scopes {', '.join(scopes)}{lacking}"

    def _check_push(self) -> list[str] | None:
        """Check all that is known beforehand, and return the token's scopes: none for an App, None if fine-grained."""
        self.repo.confirm()
        granted, has_user = self.client.app_token(renew=True), False  # an old token lacks a new permission
        if granted and (lacking := [name for name in _APP_NEEDS if granted.permissions.get(name) != "write"]):
            raise Unpushable(f"the App may not write {', '.join(lacking)}; grant that in its settings, and accept it")
        try:
            scopes, has_user = self.client.scopes(), True
        except Outage as outage:  # the token of an App, or of Actions, has no user
            if not outage.lasting:
                raise
            scopes = None
        self.repo.check_push(has_user=has_user)
        if scopes is not None and not {"repo", "public_repo"} & set(scopes):
            raise Unpushable("the token lacks the repo scope; run: gh auth refresh --scopes repo")
        self._rules.check(self.host.refusals, self._identity)
        self.host.refusals.check()
        return scopes if has_user else []
