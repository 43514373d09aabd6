"""Merges pull requests on GitHub, or adds them to its merge queue."""

from pydantic import BaseModel, Field

from subsched_dagster.config.merge import Method
from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import BranchMoved, NotFound, Rejected
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.github.errors import Conflicting, NotAllowed
from subsched_dagster.forges.github.rules import Rules
from subsched_dagster.forges.merging import Behind, MergeBox, NotYet, Way
from subsched_dagster.forges.shared.api import Pull
from subsched_dagster.forges.shared.merger import ForgeMerger, choose, forges_words
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.text import one_line

_QUEUE = """query($owner:String!,$name:String!,$number:Int!){repository(owner:$owner,name:$name){
  pullRequest(number:$number){isMergeQueueEnabled isInMergeQueue}}}"""
_ENQUEUE = """mutation($id:ID!,$head:GitObjectID!){
  enqueuePullRequest(input:{pullRequestId:$id,expectedHeadOid:$head}){clientMutationId}}"""
_DEQUEUE = "mutation($id:ID!){dequeuePullRequest(input:{id:$id}){clientMutationId}}"
_BLOCKED = "its base's protection is not satisfied; see the merge box on GitHub"


class _Pull(Pull):
    mergeable_state: str
    """It has no default, so that a reply which was cached without it is asked for again."""


class _Methods(BaseModel):
    """GitHub shows these only to some tokens."""

    allow_squash_merge: bool = True
    allow_merge_commit: bool = True
    allow_rebase_merge: bool = True


class _Queue(BaseModel):
    exists: bool = Field(False, alias="isMergeQueueEnabled")
    has_it: bool = Field(False, alias="isInMergeQueue")


class _Error(BaseModel):
    message: str = ""
    code: str | None = Field(None, alias="type")


class _Mutated(BaseModel):
    errors: list[_Error] = []


class _QueueReply(_Mutated):
    data: dict[str, dict[str, _Queue]] | None = None


class GitHubMerger(ForgeMerger):
    def __init__(self, client: Client, repo: Repo, rules: Rules) -> None:
        super().__init__(client, repo)
        self._client, self._rules = client, rules

    def way(self, pr: PullRequest, base: str, wanted: Method | None) -> Way:
        if self._queue(pr).exists:
            return "queue"
        found = self._client.get(f"{self._repo.path}?merging", _Methods)  # cached apart from its other details
        on: dict[Method, bool] = {
            "squash": found.allow_squash_merge,
            "merge": found.allow_merge_commit,
            "rebase": found.allow_rebase_merge,
        }
        ruled_out = self._rules.forbidden_methods(base)
        return choose([method for method, is_on in on.items() if is_on and method not in ruled_out], wanted)

    def box(self, known: PullRequest, approvals: int) -> MergeBox:
        queue, pull = self._queue(known), self._client.get(self._path(known), _Pull)
        # A queue's own rule blocks every pull request, and the queue applies the other rules itself.
        is_blocked = pull.mergeable_state == "blocked" and not queue.exists
        return MergeBox(pull.record, pull.draft, _BLOCKED if is_blocked else "", queue.has_it)

    def merge(self, pr: PullRequest, way: Way) -> None:
        pull = self._client.get(self._path(pr), _Pull)
        if way == "queue":
            if errors := self._client.query(_ENQUEUE, {"id": pull.node_id, "head": pr.head}, _Mutated).errors:
                raise Rejected(f"GitHub did not queue it: {one_line(errors[0].message)}")
            return
        # An administrator's request would go through in these states.
        if pull.mergeable_state == "unknown":
            raise NotYet("GitHub is still checking it")
        if pull.mergeable_state == "behind":
            raise Behind("its base takes only branches that are up to date")
        if pull.mergeable_state == "blocked":
            raise Rejected(_BLOCKED)
        try:
            self._client.write("PUT", f"{self._path(pr)}/merge", {"sha": pr.head, "merge_method": way})
        except Conflicting:
            raise BranchMoved("its head has moved") from None
        except (NotFound, Rejected, Outage) as error:
            if "Base branch was modified" in str(error):
                raise NotYet("its base has just moved") from None
            if isinstance(error, Outage) and not (error.lasting or isinstance(error, NotAllowed)):
                raise
            raise Rejected(f"GitHub refused the merge: {forges_words(error)}") from None

    def dequeue(self, pr: PullRequest) -> None:
        if self._queue(pr).has_it:
            node = self._client.get(self._path(pr), _Pull).node_id
            if errors := self._client.query(_DEQUEUE, {"id": node}, _Mutated).errors:
                raise Outage(FORGE, f"GitHub did not take #{pr.number} out of its queue: {one_line(errors[0].message)}")

    def _queue(self, pr: PullRequest) -> _Queue:
        owner, name = self._repo.details.full_name.split("/")
        reply = self._client.query(_QUEUE, {"owner": owner, "name": name, "number": pr.number}, _QueueReply)
        if reply.data:
            return reply.data["repository"]["pullRequest"]
        if any(error.code for error in reply.errors):
            raise Outage(FORGE, f"GitHub did not say whether it has a merge queue: {one_line(reply.errors[0].message)}")
        return _Queue.model_construct()  # an older server does not know the fields
