"""Merges pull requests on Gitea. It never sends `force_merge`, with which an administrator gets round the rules."""

from urllib.parse import quote

from pydantic import BaseModel

from subsched_dagster.config.merge import Method
from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import BranchMoved, NotFound, Rejected
from subsched_dagster.forges.merging import Behind, MergeBox, NotYet, Way
from subsched_dagster.forges.shared.api import Pull
from subsched_dagster.forges.shared.merger import ForgeMerger, choose, forges_words
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.text import count


class _Methods(BaseModel):
    allow_squash_merge: bool = False
    allow_merge_commits: bool = False
    allow_rebase: bool = False
    default_merge_style: str = ""


class _Branch(BaseModel):
    required_approvals: int = 0


class GiteaMerger(ForgeMerger):
    def way(self, pr: PullRequest, base: str, wanted: Method | None) -> Way:
        found = self._api.get(self._repo.path, _Methods)
        on: dict[Method, bool] = {
            "squash": found.allow_squash_merge,
            "merge": found.allow_merge_commits,
            "rebase": found.allow_rebase,
        }
        allowed = [method for method, is_on in on.items() if is_on]
        return choose(sorted(allowed, key=lambda method: method != found.default_merge_style), wanted)

    def box(self, known: PullRequest, approvals: int) -> MergeBox:
        pull = self._api.get(self._path(known), Pull)
        try:
            needed = self._api.get(f"{self._repo.path}/branches/{quote(pull.base.ref)}", _Branch).required_approvals
        except NotFound:
            needed = 0
        blocked = f"{pull.base.ref} takes {count(needed, 'approval')}" if approvals < needed else ""
        return MergeBox(pull.record, pull.draft, blocked)

    def merge(self, pr: PullRequest, way: Way) -> None:
        try:
            self._api.write("POST", f"{self._path(pr)}/merge", {"Do": way, "head_commit_id": pr.head})
        except (NotFound, Rejected, Outage) as error:
            said = forges_words(error)
            if isinstance(error, Outage) and not error.lasting:
                raise
            if "try again later" in said or "push out of date" in said:
                raise NotYet("Gitea is still checking it") from None
            if "head out of date" in said:
                raise BranchMoved("its head has moved") from None
            if "behind the base" in said:
                raise Behind("its base takes only branches that are up to date") from None
            raise Rejected(f"Gitea refused the merge: {said}") from None

    def dequeue(self, pr: PullRequest) -> None:
        """Gitea has no merge queue."""
