"""What merging has in common on every forge."""

from collections.abc import Sequence
from contextlib import suppress

from pydantic import BaseModel

from subsched_dagster.config.merge import Method
from subsched_dagster.forges.base import NotFound, Rejected
from subsched_dagster.forges.shared.api import Api
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.lifecycle.pull_request import PullRequest


class _Issue(BaseModel):
    state: str


class ForgeMerger:
    def __init__(self, api: Api, repo: Repo) -> None:
        self._api, self._repo = api, repo

    def aim(self, pr: PullRequest, base: str) -> None:
        self._api.write("PATCH", self._path(pr), {"base": base})

    def close_issue(self, key: str) -> None:
        path = f"{self._repo.path}/issues/{key}"
        with suppress(NotFound, Rejected):  # it is gone, or Gitea keeps it open for a dependency
            if self._api.get(path, _Issue).state == "open":
                self._api.write("PATCH", path, {"state": "closed"})

    def _path(self, pr: PullRequest) -> str:
        return f"{self._repo.path}/pulls/{pr.number}"


def choose(allowed: Sequence[Method], wanted: Method | None) -> Method:
    """Return the wanted method, or else the first that is allowed."""
    if not allowed:
        raise Rejected("the repository allows none of the methods squash, merge and rebase")
    if wanted and wanted not in allowed:
        raise Rejected(f"merge.method is {wanted}, and the repository allows only {' and '.join(allowed)}")
    return wanted or allowed[0]


def forges_words(error: Exception) -> str:
    """Return a refusal without the request that it answers."""
    return str(error).partition(": ")[2] or str(error)
