"""GraphQL, run against a part of GitHub's schema. As there, a failure is an `errors` list under a 200."""

import json
from functools import cache, partial
from pathlib import Path

from graphql import GraphQLError, build_schema, graphql_sync

from .messages import Reply
from .payloads import timestamp
from .state import NO_DRAFTS

MERGEABLE = {True: "MERGEABLE", False: "CONFLICTING", None: "UNKNOWN"}


@cache
def _schema():
    return build_schema(Path(__file__).with_name("schema.graphql").read_text())


class GraphQl:
    def __init__(self, state, discussion, ci, merging):
        self.state, self.discussion, self.ci, self.merging = state, discussion, ci, merging

    def answer(self, fields):
        root = {
            "repository": self._repository,
            "convertPullRequestToDraft": partial(self._set_draft, True),
            "markPullRequestReadyForReview": partial(self._set_draft, False),
            "addReaction": self._react,
            "enqueuePullRequest": self._enqueue,
            "dequeuePullRequest": self._dequeue,
        }
        result = graphql_sync(_schema(), str(fields.get("query")), root, variable_values=fields.get("variables"))
        reply = result.formatted
        for error, shown in zip(result.errors or (), reply.get("errors", ()), strict=True):
            if error.original_error and not isinstance(error.original_error, GraphQLError):
                raise error.original_error
            shown |= shown.pop("extensions", {})
        return Reply(200, json.dumps(reply).encode(), {"content-type": "application/json; charset=utf-8"})

    def _repository(self, _, owner, name):
        if f"{owner}/{name}".lower() != self.state.repo.lower():
            raise _error("NOT_FOUND", f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return {"issue": self._issue, "pullRequest": self._pull}

    def _issue(self, _, number):
        if not (issue := self.state.issues.get(number)):
            raise _error("NOT_FOUND", f"Could not resolve to an Issue with the number of {number}.")
        return {
            "title": issue.title,
            "body": issue.body or "",
            "createdAt": timestamp(issue.created_at),
            "lastEditedAt": timestamp(issue.edited_at),
            "author": {"login": issue.author},
            "editor": issue.editor and {"login": issue.editor},
        }

    def _pull(self, _, number):
        if not (pull := self.state.pulls.get(number)):
            raise _error("NOT_FOUND", f"Could not resolve to a PullRequest with the number of {number}.")
        mergeable = self.state.git.mergeable(pull.base_sha, pull.head_sha) if pull.state == "open" else None
        base = self.state.git.tips().get(pull.base)
        return {
            "state": "MERGED" if pull.merged else pull.state.upper(),
            "isDraft": pull.draft,
            "isMergeQueueEnabled": self.merging.has_queue(pull),
            "isInMergeQueue": pull in self.merging.queue,
            "headRefOid": pull.head_sha,
            "baseRefName": pull.base,
            "baseRef": base and {"target": self._commit(base)},
            "mergeable": MERGEABLE[mergeable],
            "updatedAt": timestamp(pull.updated_at),
            "comments": _connection(self.discussion.comments(pull)),
            "reviews": _connection([{"state": each.state} for each in self.discussion.reviews(pull)]),
            "commits": _connection([{"commit": self._commit(pull.head_sha)}]),
        }

    def _commit(self, sha):
        runs = [{"__typename": "CheckRun", "databaseId": run.id, **_progress(run)} for run in self.ci.runs(sha)]
        statuses = [
            {"__typename": "StatusContext", "context": each.context, "state": each.state.upper()}
            | {"createdAt": timestamp(each.created_at)}
            for each in self.ci.statuses(sha)
        ]
        results = {each.get("conclusion") or each.get("state") or "PENDING" for each in (*runs, *statuses)}
        state = "FAILURE" if results - {"SUCCESS", "PENDING", "NEUTRAL", "SKIPPED"} else "SUCCESS"
        state = "PENDING" if state == "SUCCESS" and "PENDING" in results else state
        suites = [_progress(suite) for suite in self.ci.suites(sha)]
        if "checks" in self.state.unreadable:
            refusal = _error("FORBIDDEN", "Resource not accessible by personal access token")
            runs, suites = [refusal] * len(runs), [refusal] * len(suites)
        rollup = {"state": state, "contexts": _connection([*runs, *statuses])} if results else None
        return {"__typename": "Commit", "oid": sha, "checkSuites": _connection(suites), "statusCheckRollup": rollup}

    def _node(self, node):
        if not (pull := next((pull for pull in self.state.pulls.values() if f"PR_{pull.id}" == node), None)):
            raise _error("NOT_FOUND", f"Could not resolve to a node with the global id of '{node}'")
        return pull

    def _enqueue(self, _, **arguments):
        fields = arguments["input"]
        if why := self.merging.enqueue(self._node(fields["pullRequestId"]), fields.get("expectedHeadOid")):
            raise _error("UNPROCESSABLE", why)
        return {}

    def _dequeue(self, _, **arguments):
        self.merging.queue.remove(self._node(arguments["input"]["id"]))
        return {}

    def _set_draft(self, draft, info, **arguments):
        pull = self._node(arguments["input"]["pullRequestId"])
        if draft and not self.state.has_drafts:
            raise _error("UNPROCESSABLE", NO_DRAFTS)
        self.state.edit(pull, draft=draft)
        return {"pullRequest": self._pull(info, pull.number)}

    def _react(self, _, **arguments):
        node, content = arguments["input"]["subjectId"], arguments["input"]["content"]
        self.discussion.reactions[int(node.removeprefix("C_"))].add("eyes" if content == "EYES" else "+1")
        return {"reaction": {"content": content}}


def _progress(run):
    return {"status": run.status.upper(), "conclusion": run.conclusion and run.conclusion.upper()}


def _connection(nodes):
    def page(_, first=None, last=None):
        if not 1 <= (first or last or 0) <= 100:
            raise _error("MISSING_PAGINATION_BOUNDARIES", "You must provide a `first` or `last` value up to 100.")
        return {"totalCount": len(nodes), "nodes": nodes[:first] if first else nodes[-last:]}

    return page


def _error(kind, message):
    return GraphQLError(message, extensions={"type": kind})
