"""Describes GitHub to the registry: its name, its token, its addresses, and how to connect."""

import re

from subsched_dagster.config.forge import GitHubSettings
from subsched_dagster.config.settings import Settings
from subsched_dagster.forges.base import Forge, Origin, RemoteAddress
from subsched_dagster.forges.github.token import ENTERPRISE_VARIABLES, VARIABLES, find_token
from subsched_dagster.store.database import Store
from subsched_dagster.workspace.repository import Repository


class GitHub:
    name = "GitHub"
    variables: tuple[str, ...] = (
        *VARIABLES,
        *ENTERPRISE_VARIABLES,
        *("GH_CONFIG_DIR", "DBUS_SESSION_BUS_ADDRESS"),  # `gh auth token` may ask the desktop's keyring
    )

    def token_environment(self, forge: GitHubSettings) -> dict[str, str]:
        return {} if forge.app else {"GH_TOKEN": find_token(forge.api_url)}

    def recognize(self, remote: RemoteAddress, *, ask: bool) -> Origin | None:
        host, repo = remote.host, remote.repo
        if not re.search(r"github|\bghe\b", host):
            return None
        if re.fullmatch(r"(.+\.)?github\.com(-.*)?", host) or "." not in host:  # or an alias for it in the SSH config
            return Origin(repo)
        return Origin(repo, f"https://api.{host}" if host.endswith(".ghe.com") else f"https://{host}/api/v3")

    def issue_url(self, api_url: str, repo: str, number: int) -> str:
        return f"{site_of(api_url)}/{repo}/issues/{number}"

    def pull_request_url(self, api_url: str, repo: str, number: int) -> str:
        return f"{site_of(api_url)}/{repo}/pull/{number}"

    def connect(self, repo: str, settings: Settings, store: Store, repository: Repository) -> Forge:
        from subsched_dagster.forges.github.forge import GitHubForge  # githubkit takes a second to import

        return GitHubForge(repo, settings, store, repository)


def site_of(api_url: str) -> str:
    return api_url.removesuffix("/api/v3").replace("://api.", "://", 1)
