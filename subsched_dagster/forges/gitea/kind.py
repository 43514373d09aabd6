"""Describes Gitea to the registry: its name, its token, its addresses, and how to connect."""

import re

from subsched_dagster.config.forge import GitHubSettings
from subsched_dagster.config.settings import Settings
from subsched_dagster.forges.base import Forge, Origin, RemoteAddress
from subsched_dagster.forges.gitea.token import VARIABLE, find_token
from subsched_dagster.store.database import Store
from subsched_dagster.workspace.repository import Repository

API_PATH = "/api/v1"


class Gitea:
    name = "Gitea"
    variables: tuple[str, ...] = (VARIABLE,)

    def token_environment(self, forge: GitHubSettings) -> dict[str, str]:
        return {VARIABLE: find_token()}

    def recognize(self, remote: RemoteAddress, *, ask: bool) -> Origin | None:
        origin = Origin(remote.repo, remote.site + API_PATH, "gitea")
        if re.search(r"gitea|forgejo|(^|\.)codeberg\.org$", remote.host):
            return origin
        from subsched_dagster.forges.gitea.client import is_gitea  # `status` loads no network client

        return origin if ask and is_gitea(remote.site + API_PATH) else None

    def issue_url(self, api_url: str, repo: str, number: int) -> str:
        return f"{api_url.removesuffix(API_PATH)}/{repo}/issues/{number}"

    def pull_request_url(self, api_url: str, repo: str, number: int) -> str:
        return f"{api_url.removesuffix(API_PATH)}/{repo}/pulls/{number}"

    def connect(self, repo: str, settings: Settings, store: Store, repository: Repository) -> Forge:
        from subsched_dagster.forges.gitea.forge import GiteaForge

        return GiteaForge(repo, settings, store, repository)
