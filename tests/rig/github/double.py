"""The double as a test sees it: what a person does on GitHub, and what goes wrong there."""

import base64
import copy
import functools
import json
import re
import secrets
import time
from pathlib import Path

from .ci import Ci
from .discussion import Discussion
from .faults import Fault, Plan
from .messages import Refusal, Reply
from .repository import Repository
from .rest import LOG_PATH, Rest
from .server import Server
from .state import LOGIN, Issue, Ref, State

GIT_PATH = re.compile(r"/(?P<repo>[^/]+/[^/]+?)(?:\.git)?/(?P<rest>info/refs|git-upload-pack|git-receive-pack)")
RATE_LIMIT = 5000


def locked(method):
    @functools.wraps(method)
    def wrapper(self, *args, **kwargs):
        with self._state.lock:
            return method(self, *args, **kwargs)

    return wrapper


class GitHubDouble:
    token_variable = "GH_TOKEN"

    def __init__(self, root: Path, repo="acme/app", default_branch="main", files=None, host="127.0.0.1", beside=None):
        """`beside` another double, it is one more repository of that server, with the same token."""
        self.repo = repo
        self.default_branch = default_branch
        self.token = beside.token if beside else f"made-up-{secrets.token_hex(12)}"
        self.scopes = ["repo", "workflow"]  # None sends no header, like a fine-grained token
        self._git = Repository(root, default_branch, {"README.md": "# app\n"} if files is None else files)
        self._state = State(repo, self._git, beside and beside._state)
        self._discussion = Discussion(self._state)
        self._ci = Ci(self._state)
        self._faults = Plan()
        self._callbacks = Plan()
        self._used = 0
        self._reset = int(time.time()) + 3600
        self._server = beside._server if beside else Server(host, self._route)
        self._neighbours = beside._neighbours if beside else []
        self._neighbours.append(self)
        self._rest = Rest(self._server.url, self._state, self._discussion, self._ci)
        self.url = self._server.url
        self.clone_url = f"{self.url}/{repo}.git"
        self.bare = self._git.path
        self.requests = self._server.requests
        self.permissions = self._rest.permissions
        self.issues = self._state.issues
        self.pulls = self._state.pulls

    @property
    def settings(self):
        return {"github": {"repo": self.repo, "api_url": self.url}}

    @property
    def writers(self):
        return self._state.writers

    @writers.setter
    def writers(self, logins):
        self._state.writers = set(logins)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        """Stop serving, and raise if the double ever broke: a client may have taken that for a passing 500."""
        self._server.stop()
        errors, self._server.errors = self._server.errors, []
        if errors:
            raise AssertionError(f"The GitHub double broke {len(errors)} time(s), first: {errors[0]!r}") from errors[0]

    # What a person does

    @locked
    def add_issue(
        self, title, body="", labels=("ai-ready",), blocked_by=(), number=None, author=LOGIN, labelled_by=None
    ):
        blockers = [self._state.find(ref) for ref in blocked_by]
        number = number or self._state.next_number()
        issue = self._state.add(Issue(repo=self.repo, number=number, title=title, body=body, author=author))
        self._state.label(issue, labels, labelled_by or author)
        for blocker in blockers:
            self._state.block(issue, blocker)
        return number

    @locked
    def add_foreign_issue(self, repo, number, state="open"):
        issue = self._state.add(Issue(repo=repo, number=number, title=f"An issue of {repo}"))
        if state == "closed":
            self._state.close(issue)
        return Ref(repo, number)

    @locked
    def block(self, number, by):
        self._state.block(self._state.find(number), self._state.find(by))

    @locked
    def add_sub_issue(self, parent, child):
        self._state.adopt(self._state.find(parent), self._state.find(child))

    @locked
    def set_labels(self, number, labels, by=LOGIN):
        self._state.label(self._state.find(number), labels, by)

    @locked
    def edit_issue(self, number, title=..., body=..., by=LOGIN):
        changes = {name: value for name, value in (("title", title), ("body", body)) if value is not ...}
        self._state.rewrite(self._state.find(number), by, **changes)

    @locked
    def close_issue(self, number, reason="completed"):
        self._state.close(self._state.find(number), reason)

    @locked
    def reopen_issue(self, number):
        self._state.reopen(self._state.find(number))

    @locked
    def delete_issue(self, number):
        self._state.delete(number)

    @locked
    def add_pull(self, branch, title, body="", base=None):
        """Open a pull request; a branch that does not exist yet is made, with one empty commit."""
        if self.tip(branch) is None:
            self.commit(branch, {}, f"Start {branch}")
        return self._state.open_pull(branch, base or self.default_branch, title, body).number

    @locked
    def merge(self, number, method="merge", delete_branch=False):
        return self._state.merge(self.pulls[number], method, delete_branch)

    def try_merge(self, number):
        return bool(self.merge(number))

    @locked
    def delete_branch(self, branch):
        self._git.delete(branch)
        self._state.sync()

    def refuse_drafts(self):
        self._state.has_drafts = False

    @locked
    def mark_ready(self, number):
        self.pulls[number].draft = False

    @locked
    def edit_pull(self, number, **changes):
        self._state.update_pull(self.pulls[number], **changes)

    @locked
    def close_pull(self, number):
        self._state.update_pull(self.pulls[number], state="closed")

    @locked
    def reopen_pull(self, number):
        self._state.update_pull(self.pulls[number], state="open")

    @locked
    def commit(self, branch, files, message="Change some files"):
        """Push one commit; a file whose text is None is removed."""
        sha = self._git.commit(branch, files, message)
        self._state.sync()
        return sha

    @locked
    def changed_files(self, pull):
        self._state.sync()
        return self._git.changed_files(self.pulls[pull].base_sha, self.pulls[pull].head_sha)

    @locked
    def comment(self, number, body, by=LOGIN):
        return self._discussion.comment(self._state.find(number), body, by).id

    @locked
    def comments(self, number):
        """The conversation as it is now: later edits do not change what was returned."""
        return [copy.copy(comment) for comment in self._discussion.comments(self._state.find(number))]

    @locked
    def edit_comment(self, comment_id, body):
        self._discussion.edit(comment_id, body)

    @locked
    def delete_comment(self, comment_id):
        self._discussion.delete(comment_id)

    @locked
    def review(self, pull, state="CHANGES_REQUESTED", body="", comments=(), by="reviewer"):
        """Review the pull request's present head; each comment is (path, line, text)."""
        return self._discussion.review(self.pulls[pull], state, body, comments, by).id

    @locked
    def dismiss(self, pull, review):
        (found,) = [each for each in self._discussion.reviews(self.pulls[pull]) if each.id == review]
        found.state = "DISMISSED"

    @locked
    def check(self, ref, name, conclusion="failure", log=""):
        """Report a job of GitHub Actions, still in progress if `conclusion` is None, and return its id."""
        return self._ci.check(ref, name, conclusion, log).id

    @locked
    def commit_status(self, ref, context, state, description=""):
        self._ci.report(ref, context, state, description)

    def tip(self, branch):
        return self._git.tips().get(branch)

    def read(self, branch, path):
        return self._git.read(branch, path)

    def messages(self, branch):
        return self._git.messages(f"refs/heads/{branch}")

    # What goes wrong

    def fail(self, status, times=1, match="", headers=None, body=None, after_effect=False):
        """Answer with an error where "METHOD path" contains `match`; with `times=None`, until `heal()`."""
        headers = {name.lower(): str(value) for name, value in (headers or {}).items()}
        self._faults.add(match, Fault(status, headers, body, after_effect), times)

    def heal(self):
        self._faults.clear()

    def on(self, match, callback):
        """Call `callback()` once, after a matching request has taken effect and before its reply is sent."""
        self._callbacks.add(match, callback)

    # Serving

    def _route(self, request):
        return next((each for each in self._neighbours[1:] if each._is_named_by(request)), self)._answer(request)

    def _is_named_by(self, request):
        if request.path == "/graphql":
            return "{owner}/{name}".format_map(json.loads(request.body)["variables"]) == self.repo
        starts = (f"/repos/{self.repo}/", f"/{self.repo}.git/", f"/repositories/{self._state.id}/")
        return f"{request.path}/".lower().startswith(starts)

    def _answer(self, request):
        if found := GIT_PATH.fullmatch(request.path):
            if self._password(request) != self.token:
                return Reply(401, b"Invalid username or token.\n", {"www-authenticate": 'Basic realm="GitHub"'})
            if request.body == b"0000":  # git's probe before a large body must not use up a fault or a callback
                return self._transport(request, found)
            return self._as_planned(request, lambda: self._transport(request, found))
        if request.method == "GET" and (log := LOG_PATH.fullmatch(request.path)):
            return self._as_planned(request, lambda: self._rest.download_log(int(log["job"])))
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() not in ("token", "bearer") or token != self.token:
            return Refusal(401, "Bad credentials").reply()
        reply = self._as_planned(request, lambda: self._rest.answer(request))
        reply.headers = self._account_headers(spend=reply.status != 304) | reply.headers
        return reply

    def _as_planned(self, request, perform):
        faults = self._faults.take(request, limit=1)
        if faults and not faults[0].after_effect:
            return faults[0].reply()
        try:
            reply = perform()
        except Refusal as refusal:
            reply = refusal.reply()
        if reply.status < 400:
            for callback in self._callbacks.take(request):
                callback()
        return faults[0].reply() if faults else reply

    def _transport(self, request, found):
        if found["repo"].lower() != self.repo.lower():
            return Reply(404, b"Repository not found.\n")
        if found["rest"] != "git-receive-pack":
            return self._git.serve(request, found["rest"])
        with self._state.lock:
            reply = self._git.serve(request, found["rest"])
            self._state.sync()
        return reply

    def _password(self, request):
        scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "basic":
            return None
        try:
            return base64.b64decode(encoded).decode().partition(":")[2]
        except ValueError:
            return None

    @locked
    def _account_headers(self, spend):
        # The allowance never runs out by itself: a test that wants that plans a fault.
        self._used = min(self._used + spend, RATE_LIMIT - 1)
        headers = {
            "x-ratelimit-limit": str(RATE_LIMIT),
            "x-ratelimit-remaining": str(RATE_LIMIT - self._used),
            "x-ratelimit-used": str(self._used),
            "x-ratelimit-reset": str(self._reset),
            "x-ratelimit-resource": "core",
        }
        if self.scopes is not None:
            headers["x-oauth-scopes"] = self.scopes if isinstance(self.scopes, str) else ", ".join(self.scopes)
        return headers
