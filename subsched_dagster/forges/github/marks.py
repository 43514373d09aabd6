"""Asks in one GraphQL query how many pull requests stand, so that a poll reads only those that have changed."""

import hashlib
import json
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import NOTHING, NotFound, PullMarks, Rejected
from subsched_dagster.forges.github.client import Client

BATCH = 200
_QUERY = """query($owner:String!,$name:String!){repository(owner:$owner,name:$name){%s}}
fragment Marks on PullRequest{
  state headRefOid baseRefName mergeable updatedAt
  comments(last:1){totalCount} reviews(last:1){totalCount nodes{state}}
  baseRef{target{oid ...on Commit{statusCheckRollup{state}}}}
  commits(last:1){nodes{commit{
    checkSuites(last:50){nodes{status conclusion}}
    statusCheckRollup{state contexts(last:100){totalCount nodes{
      ...on CheckRun{databaseId status conclusion} ...on StatusContext{context state createdAt}}}}}}}}"""
_UNCHECKED: object = {"nodes": [{"commit": {"checkSuites": {"nodes": []}, "statusCheckRollup": None}}]}
_FRESH_SECONDS, _OFTEN_SECONDS, _SELDOM_SECONDS = 3600, 120, 1800


class _Error(BaseModel):
    path: list[str | int] = []


class _Reply(BaseModel):
    data: dict[str, dict[str, dict[str, Any] | None]]
    errors: list[_Error] = []


def pull_marks(client: Client, repo: str, numbers: Sequence[int]) -> dict[int, PullMarks]:
    """Return the marks of those pull requests for which GitHub gives them."""
    variables, marks = dict(zip(("owner", "name"), repo.split("/"), strict=True)), {}
    for batch in (numbers[start : start + BATCH] for start in range(0, len(numbers), BATCH)):
        fields = " ".join(f"p{number}:pullRequest(number:{number}){{...Marks}}" for number in batch)
        try:
            reply = client.query(_QUERY % fields, variables, _Reply)
        except (NotFound, Rejected, Outage) as error:
            if isinstance(error, Outage) and error.retry_after:
                raise
            continue
        refused = {part for error in reply.errors for part in error.path}
        for number in batch:
            if pull := reply.data["repository"].get(f"p{number}"):
                marks[number] = _marks(pull, sees_ci=f"p{number}" not in refused)
    return marks


def _marks(pull: dict[str, Any], *, sees_ci: bool) -> PullMarks:
    base = (pull["baseRef"] or {}).get("target") or {}
    state = [pull[name] for name in ("state", "headRefOid", "baseRefName", "mergeable")]
    state += [base.get("oid")] if pull["mergeable"] == "CONFLICTING" else []
    ci = [pull["commits"]]
    ci += [base.get("statusCheckRollup")] if '"FAILURE"' in json.dumps(ci) or '"ERROR"' in json.dumps(ci) else []
    if not sees_ci:  # as a fine-grained token may not, so its CI is read by the clock
        is_fresh = time.time() - datetime.fromisoformat(pull["updatedAt"]).timestamp() < _FRESH_SECONDS
        ci.append(time.time() // (_OFTEN_SECONDS if is_fresh else _SELDOM_SECONDS))
    has_talk = pull["comments"]["totalCount"] or pull["reviews"]["totalCount"]
    return PullMarks(
        _digest(state),
        _digest([pull["updatedAt"], pull["comments"], pull["reviews"]]) if has_talk else NOTHING,
        NOTHING if sees_ci and pull["commits"] == _UNCHECKED else _digest(ci),
    )


def _digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]
