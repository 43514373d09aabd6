"""The one GraphQL query and the mutations that the double knows. githubkit has no models for its replies."""

import json
import re

from .messages import Reply
from .payloads import timestamp
from .state import NO_DRAFTS

QUERY = (
    "query($owner:String!,$name:String!,$number:Int!){repository(owner:$owner,name:$name)"
    "{issue(number:$number){title body createdAt lastEditedAt author{login} editor{login}}}}"
)
DRAFT_MUTATIONS = {"convertPullRequestToDraft": True, "markPullRequestReadyForReview": False}


def answer(state, fields):
    result = _execute(state, str(fields.get("query")), fields.get("variables") or {})
    return Reply(200, json.dumps(result).encode(), {"content-type": "application/json; charset=utf-8"})


def _execute(state, query, variables):
    for name, draft in DRAFT_MUTATIONS.items():
        if _tokens(query) == _tokens(
            f"mutation($id:ID!){{{name}(input:{{pullRequestId:$id}}){{pullRequest{{isDraft}}}}}}"
        ):
            return _set_draft(state, name, variables.get("id"), draft)
    if _tokens(query) != _tokens(QUERY):
        return {"errors": [{"message": f"The double answers only this query: {QUERY}"}]}
    for name, kind in (("owner", str), ("name", str), ("number", int)):
        if type(variables.get(name)) is not kind:
            return {"errors": [{"message": f"Variable ${name} was provided invalid value"}]}
    repo, number = f"{variables['owner']}/{variables['name']}", variables["number"]
    if repo.lower() != state.repo.lower():
        return _not_found(None, ["repository"], f"a Repository with the name '{repo}'")
    if not (issue := state.issues.get(number)):
        return _not_found({"issue": None}, ["repository", "issue"], f"an Issue with the number of {number}")
    found = {
        "title": issue.title,
        "body": issue.body or "",
        "createdAt": timestamp(issue.created_at),
        "lastEditedAt": timestamp(issue.edited_at),
        "author": {"login": issue.author},
        "editor": issue.editor and {"login": issue.editor},
    }
    return {"data": {"repository": {"issue": found}}}


def _set_draft(state, name, node, draft):
    pull = next((pull for pull in state.pulls.values() if f"PR_{pull.id}" == node), None)
    if not pull:
        message = f"Could not resolve to a node with the global id of '{node}'"
        return {"data": {name: None}, "errors": [{"type": "NOT_FOUND", "path": [name], "message": message}]}
    if draft and not state.has_drafts:
        return {"data": {name: None}, "errors": [{"type": "UNPROCESSABLE", "path": [name], "message": NO_DRAFTS}]}
    pull.draft = draft
    state.touch(pull)
    return {"data": {name: {"pullRequest": {"isDraft": draft}}}}


def _not_found(repository, path, what):
    error = {"type": "NOT_FOUND", "path": path, "message": f"Could not resolve to {what}."}
    return {"data": {"repository": repository}, "errors": [error]}


def _tokens(query):
    return re.findall(r"\w+|[^\s,]", query)
