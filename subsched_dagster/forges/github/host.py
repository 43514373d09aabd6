"""Finds, reads and opens pull requests on GitHub."""

from itertools import islice

from pydantic import BaseModel

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import NotFound, Rejected
from subsched_dagster.forges.github.client import PAGE_SIZE, Client
from subsched_dagster.forges.shared.api import Pull
from subsched_dagster.forges.shared.host import MAX_RIVALS, ForgeHost
from subsched_dagster.forges.shared.people import ForgePeople
from subsched_dagster.forges.shared.remote import Remote
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.text import one_line

_MUTATION = "mutation($id:ID!){%s(input:{pullRequestId:$id}){pullRequest{isDraft}}}"
_NO_DRAFTS = "Draft pull requests are not supported"
"""What GitHub says where the repository's plan has none. The pull request's first lines still warn."""


class _Error(BaseModel):
    message: str = ""


class _Mutated(BaseModel):
    errors: list[_Error] = []


class GitHubHost(ForgeHost):
    max_title = 256

    def __init__(self, client: Client, repo: Repo, people: ForgePeople, settings: Settings, remote: Remote) -> None:
        super().__init__(client, repo, people, settings, remote)
        self._client = client

    def _read(self, number: int) -> Pull:
        return self._client.get(f"{self._repo.path}/pulls/{number}", Pull)

    def _of_branch(self, branch: str) -> list[Pull]:
        owner = self._repo.details.full_name.partition("/")[0]
        try:
            return self._client.pages(f"{self._repo.path}/pulls", Pull, {"state": "all", "head": f"{owner}:{branch}"})
        except NotFound:
            self._repo.confirm()
            raise

    def _all_open(self) -> list[Pull]:
        query = {"state": "open", "sort": "updated", "direction": "desc"}
        pages = self._client.walk(f"{self._repo.path}/pulls", list[Pull], query, whole=False)
        return [pull for page in islice(pages, MAX_RIVALS // PAGE_SIZE) for pull in page]

    def _open(self, request: dict[str, object], *, draft: bool) -> Pull:
        try:
            return self._client.send("POST", f"{self._repo.path}/pulls", request | {"draft": draft}, Pull)
        except Rejected as error:
            if not (draft and _NO_DRAFTS in str(error)):
                raise
        return self._open(request, draft=False)

    def _set_draft(self, pull: Pull, *, draft: bool) -> None:
        if pull.draft == draft:
            return
        mutation = _MUTATION % ("convertPullRequestToDraft" if draft else "markPullRequestReadyForReview")
        errors = self._client.query(mutation, {"id": pull.node_id}, _Mutated).errors
        if errors and _NO_DRAFTS not in errors[0].message:
            raise Outage(
                FORGE, f"GitHub did not change the draft state of #{pull.number}: {one_line(errors[0].message)}"
            )
