"""Finds and reads pull requests on GitHub."""

from subsched_dagster.config.settings import Settings
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.shared.api import Pull
from subsched_dagster.forges.shared.host import ForgeHost
from subsched_dagster.forges.shared.people import ForgePeople
from subsched_dagster.forges.shared.remote import Remote
from subsched_dagster.forges.shared.repo import Repo


class GitHubHost(ForgeHost):
    max_title = 256

    def __init__(self, client: Client, repo: Repo, people: ForgePeople, settings: Settings, remote: Remote) -> None:
        super().__init__(client, repo, people, settings, remote)
        self._client = client

    def _read(self, number: int) -> Pull:
        return self._client.get(f"{self._repo.path}/pulls/{number}", Pull)

    def _of_branch(self, branch: str) -> list[Pull]:
        owner = self._repo.details.full_name.partition("/")[0]
        return self._client.pages(f"{self._repo.path}/pulls", Pull, {"state": "all", "head": f"{owner}:{branch}"})
