"""The REST endpoints."""

import hashlib
import json
import re
from datetime import datetime
from fnmatch import fnmatchcase
from urllib.parse import urlencode

from .activity import Activity
from .graphql import GraphQl
from .merging import Merging
from .messages import Refusal, Reply, json_reply
from .payloads import Payloads
from .state import LOGIN, Ref, invalid_pull

REPOSITORY = re.compile(r"/(?:repos/(?P<repo>[^/]+/[^/]+)|repositories/(?P<id>\d+))(?P<rest>/.*)?")
LOG_PATH = re.compile(r"/job-logs/(?P<job>\d+)\.txt")
CHECK_RUNS = "ReposOwnerRepoCommitsRefCheckRunsGetResponse200"
_READS = {"check-runs": "checks", "status": "statuses"}


class Rest:
    def __init__(self, url, state, discussion, ci):
        self.url = url
        self.state = state
        self.discussion = discussion
        self.ci = ci
        self.payloads = Payloads(url, state, discussion)
        self.activity = Activity(self.payloads)
        self.merging = Merging(state, discussion, ci)
        self.graphql = GraphQl(state, discussion, ci, self.merging)
        self.permissions = {"admin": False, "maintain": True, "push": True, "triage": True, "pull": True}

    def answer(self, request, actor):
        with self.state.lock:
            self.state.actor = actor
            self.state.sync()
            reply = self._route(request)
        if request.method != "GET" or reply.status != 200:
            return reply
        tag = f'"{hashlib.sha256(reply.body).hexdigest()}"'
        # As on GitHub: a client that trusts this header sees nothing new for a minute.
        caching = {
            "etag": f"W/{tag}",
            "cache-control": "private, max-age=60, s-maxage=60",
            "vary": "Accept, Authorization",
        }
        if tag in request.headers.get("if-none-match", ""):
            return Reply(304, headers=caching)
        reply.headers |= caching
        return reply

    def download_log(self, job_id):
        with self.state.lock:
            return Reply(200, self.ci.job(job_id).log.encode(), {"content-type": "text/plain; charset=utf-8"})

    def _route(self, request):
        if (request.method, request.path) == ("POST", "/graphql"):
            return self.graphql.answer(_fields(request))
        if (request.method, request.path) == ("GET", "/user"):
            if self.state.actor != LOGIN:
                raise Refusal(403, "Resource not accessible by integration")
            return json_reply("PrivateUser", self.payloads.viewer())
        found = REPOSITORY.fullmatch(request.path)
        if not found or found["id"] not in (None, str(self.state.id)):
            raise Refusal(404, "Not Found")
        repo, rest = found["repo"] or self.state.repo, found["rest"] or ""
        ours = repo.lower() == self.state.repo.lower()
        match request.method, *rest.split("/")[1:]:
            case ("GET",) if ours:
                # A token that has no user is shown no permission, whatever it may do.
                shown = {name: may and self.state.actor == LOGIN for name, may in self.permissions.items()}
                names = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}
                methods = {name: method in self.merging.methods for method, name in names.items()}
                return json_reply("FullRepository", self.payloads.repository() | {"permissions": shown} | methods)
            case "GET", "issues" if ours:
                return self._page(request, rest, self._issues(request.query), "Issue", self.payloads.issue)
            case "GET", "issues", number if number.isdecimal():
                return json_reply("Issue", self.payloads.issue(self.state.find(Ref(repo, int(number)))))
            case "GET", "issues", number, "dependencies", "blocked_by" | "blocking" as side if number.isdecimal():
                items = getattr(self.state.find(Ref(repo, int(number))), side)
                return self._page(request, rest if ours else None, items, "Issue", self.payloads.issue)
            case "GET", "issues", number, "sub_issues" if number.isdecimal():
                items = self.state.find(Ref(repo, int(number))).sub_issues
                return self._page(request, rest if ours else None, items, "Issue", self.payloads.issue)
            case "GET", "pulls" if ours:
                pulls = self._pulls(request.query)
                return self._page(request, rest, pulls, "PullRequestSimple", self.payloads.listed_pull)
            case "POST", "pulls" if ours:
                return json_reply("PullRequest", self.payloads.pull(self._create_pull(_fields(request))), 201)
            case "GET" | "PATCH", "pulls", number if ours and number.isdecimal() and int(number) in self.state.pulls:
                pull = self.state.pulls[int(number)]
                if request.method == "PATCH":
                    self.state.update_pull(pull, **_fields(request))
                return json_reply("PullRequest", self.payloads.pull(pull) | {"mergeable_state": self.merging.box(pull)})
            case _ if ours:
                return self._route_activity(request, rest)
        raise Refusal(404, "Not Found")

    def _route_activity(self, request, rest):
        activity, discussion = self.activity, self.discussion
        match request.method, *rest.split("/")[1:]:
            case "GET", "collaborators", login, "permission":
                return json_reply("RepositoryCollaboratorPermission", activity.permission(login))
            case "GET", "issues", number, "events" if number.isdecimal():
                return self._page(request, rest, self.state.find(int(number)).events, _event_model, activity.event)
            case "GET", "issues", number, "comments" if number.isdecimal():
                comments = discussion.comments(self.state.find(int(number)))
                return self._page(request, rest, comments, "IssueComment", activity.comment)
            case "POST", "issues", number, "comments" if number.isdecimal():
                comment = discussion.comment(
                    self.state.find(int(number)), _fields(request).get("body"), self.state.actor
                )
                return json_reply("IssueComment", activity.comment(comment), 201)
            case "PATCH", "issues", "comments", comment_id if comment_id.isdecimal():
                comment = discussion.edit(int(comment_id), _fields(request).get("body"))
                return json_reply("IssueComment", activity.comment(comment))
            case "GET", "pulls", number, "reviews" if number.isdecimal() and int(number) in self.state.pulls:
                reviews = discussion.reviews(self.state.pulls[int(number)])
                return self._page(request, rest, reviews, "PullRequestReview", activity.review)
            case "GET", "pulls", number, "comments" if number.isdecimal() and int(number) in self.state.pulls:
                comments = discussion.line_comments(self.state.pulls[int(number)])
                return self._page(request, rest, comments, "PullRequestReviewComment", activity.line_comment)
            case "GET", "commits" | "actions" as kind, *_, last if _READS.get(last, kind) in self.state.unreadable:
                raise Refusal(403, "Resource not accessible by personal access token")
            case "GET", "actions", "runs":
                runs = self.ci.workflow_runs(request.query.get("head_sha"))
                return self._page(request, rest, runs, None, activity.workflow_run, under="workflow_runs")
            case "GET", "actions", "runs", run_id, "jobs":
                jobs = [
                    job for each in self.ci.workflow_runs() if str(2 * each.id) == run_id for job in each.runs.values()
                ]
                return self._page(request, rest, jobs, None, activity.job, under="jobs")
            case "GET", "commits", *ref, "check-runs":
                runs = self.ci.runs(self.ci.resolve("/".join(ref)))
                return self._page(request, rest, runs, _check_runs_model, activity.check_run, under="check_runs")
            case "GET", "commits", *ref, "status":
                sha = self.ci.resolve("/".join(ref))
                statuses, summary = self.ci.statuses(sha), activity.combined_status(sha, self.ci.combined(sha))
                return self._page(
                    request, rest, statuses, "CombinedCommitStatus", activity.status, under="statuses", **summary
                )
            case "GET", "actions", "jobs", job_id, "logs" if job_id.isdecimal():
                return Reply(302, headers={"location": f"{self.url}/job-logs/{self.ci.job(int(job_id)).id}.txt"})
        return self._route_rules(rest) if request.method == "GET" else self._route_writes(request, rest)

    def _route_rules(self, rest):
        state = self.state
        match rest.split("/")[1:]:
            case "rules", "branches", *name:
                rules = [rule for pattern, rule in state.rules if fnmatchcase("/".join(name), pattern)]
                return json_reply(None, [rule | {"ruleset_id": 1} for rule in rules])
            case "rulesets", "1":
                return json_reply(None, {"id": 1, "current_user_can_bypass": "always" if state.may_bypass else "never"})
            case "branches", *name if "/".join(name) in state.git.tips():
                checks = {
                    "enforcement_level": "everyone" if state.required_checks else "off",
                    "contexts": state.required_checks,
                }
                return json_reply(None, {"name": "/".join(name), "protection": {"required_status_checks": checks}})
        raise Refusal(404, "Not Found")

    def _route_writes(self, request, rest):
        state = self.state
        match request.method, *rest.split("/")[1:]:
            case "POST", "issues" | "pulls" as kind, "comments", comment_id, "reactions":
                self.discussion.react(kind, int(comment_id), content := _fields(request)["content"])
                return json_reply(None, {"content": content}, 201)
            case "POST", "pulls", number, "comments", comment_id, "replies":
                comment = self.discussion.reply(
                    state.find(int(number)), int(comment_id), _fields(request)["body"], state.actor
                )
                return json_reply("PullRequestReviewComment", self.activity.line_comment(comment), 201)
            case "PUT", "pulls", number, "merge":
                return json_reply(
                    "PullRequestMergeResult", self.merging.merge(state.find(int(number)), _fields(request))
                )
            case "PATCH", "issues", number if _fields(request) == {"state": "closed"}:
                state.close(item := state.find(int(number)))
                return json_reply("Issue", self.payloads.issue(item))
            case "POST", "issues", number, "labels":
                item = state.find(int(number))
                state.label(item, dict.fromkeys([*item.labels, *_fields(request)["labels"]]), state.actor)
                return json_reply("Label", self.payloads.issue(item)["labels"])
            case "DELETE", "issues", number, "labels", name if name in (item := state.find(int(number))).labels:
                state.label(item, [label for label in item.labels if label != name], state.actor)
                return json_reply("Label", self.payloads.issue(item)["labels"])
            case "POST", "pulls", number, "requested_reviewers":
                pull, people = state.find(int(number)), _fields(request).get("reviewers", [])
                if pull.author in people:
                    raise Refusal(422, "Review cannot be requested from pull request author.")
                if not state.writers.issuperset(people):
                    raise Refusal(422, "Reviews may only be requested from collaborators.")
                pull.reviewers += [*people, *_fields(request).get("team_reviewers", [])]
                return json_reply("PullRequestSimple", self.payloads.listed_pull(pull), 201)
        raise Refusal(404, "Not Found")

    def _issues(self, query):
        labels = {name.strip().lower() for name in query.get("labels", "").split(",") if name.strip()}
        items = [*self.state.issues.values(), *self.state.pulls.values()]
        items = [item for item in items if labels <= {name.lower() for name in item.labels}]
        if "since" in query:
            since = datetime.fromisoformat(query["since"])
            items = [item for item in items if item.updated_at >= since]
        return _listing(items, query, "desc")

    def _pulls(self, query):
        pulls = [pull for pull in self.state.pulls.values() if query.get("base", pull.base) == pull.base]
        owner, colon, branch = query.get("head", "").partition(":")
        if colon:  # GitHub ignores a bare branch name
            pulls = [pull for pull in pulls if (owner.lower(), branch) == (self.state.owner.lower(), pull.head)]
        return _listing(pulls, query, "asc" if query.get("sort") == "updated" else "desc")

    def _create_pull(self, fields):
        owner, _, head = fields.get("head", "").rpartition(":")
        if owner and owner.lower() != self.state.owner.lower():
            raise invalid_pull(field="head")
        return self.state.open_pull(
            head,
            fields.get("base"),
            fields.get("title"),
            fields.get("body"),
            fields.get("draft", False),
            self.state.actor,
        )

    def _page(self, request, rest, items, model, render, under=None, **beside):
        """One page as a list, or as the field `under` of an object that also has a total and the fields `beside`."""
        size = min(_positive(request.query, "per_page", 30), 100)
        page = _positive(request.query, "page", 1)
        shown = [render(item) for item in items[(page - 1) * size : page * size]]
        reply = json_reply(model, {under: shown, "total_count": len(items), **beside} if under else shown)
        neighbours = {"next": page + 1} if page * size < len(items) else {}
        if page > 1:
            neighbours["prev"] = page - 1
        path = f"/repositories/{self.state.id}{rest}" if rest else request.path
        if neighbours:
            reply.headers["link"] = ", ".join(
                f'<{self.url}{path}?{urlencode(request.query | {"page": number})}>; rel="{relation}"'
                for relation, number in neighbours.items()
            )
        return reply


def _check_runs_model(page):
    """GitHub also sends `stale` and `startup_failure`, which its own description of the API lacks."""
    return None if {"stale", "startup_failure"} & {run["conclusion"] for run in page["check_runs"]} else CHECK_RUNS


def _event_model(event):
    return f"{event['event'].title()}IssueEvent"


def _listing(items, query, default_direction):
    state = _choice(query, "state", "open", "closed", "all")
    sort = _choice(query, "sort", "created", "updated")
    direction = _choice(query, "direction", default_direction, "asc", "desc")
    chosen = (item for item in items if state in ("all", item.state))
    return sorted(chosen, key=lambda item: getattr(item, f"{sort}_at"), reverse=direction == "desc")


def _choice(query, name, default, *others):
    value = query.get(name, default)
    if value not in (default, *others):
        raise Refusal(422, resource="Issue", code="invalid", field=name, value=value)
    return value


def _positive(query, name, default):
    value = query.get(name, "")
    return (value.isdecimal() and int(value)) or default


def _fields(request):
    try:
        fields = json.loads(request.body)
    except ValueError:
        raise Refusal(400, "Problems parsing JSON") from None
    if not isinstance(fields, dict):
        raise Refusal(400, "Body should be a JSON object")
    return fields
