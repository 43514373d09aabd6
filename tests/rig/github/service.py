"""Serves one repository of the double: who may ask, where a request goes, and what goes wrong."""

import base64
import functools
import json
import re
import secrets
import time
from collections import defaultdict
from pathlib import Path

from .ci import Ci
from .discussion import Discussion
from .faults import Troubled
from .messages import Refusal, Reply
from .repository import Repository
from .rest import LOG_PATH, Rest
from .server import Server
from .state import LOGIN, State
from .tokens import BOT

GIT_PATH = re.compile(r"/(?P<repo>[^/]+/[^/]+?)(?:\.git)?/(?P<rest>info/refs|git-upload-pack|git-receive-pack)")
RATE_LIMIT = 5000


def locked(method):
    @functools.wraps(method)
    def wrapper(self, *args, **kwargs):
        with self._state.lock:
            return method(self, *args, **kwargs)

    return wrapper


class Service(Troubled):
    token_variable = "GH_TOKEN"

    def __init__(self, root: Path, repo="acme/app", default_branch="main", files=None, host="127.0.0.1", beside=None):
        """`beside` another double, it is one more repository of that server, with the same token."""
        self.repo = repo
        self.default_branch = default_branch
        self.token = beside.token if beside else f"made-up-{secrets.token_hex(12)}"
        self.scopes = ["repo", "workflow"]  # None sends no header, like a fine-grained token
        self.login = LOGIN  # "github-actions[bot]" makes the token one of Actions
        self.app = None
        self._attachments = {}
        self._git = Repository(root, default_branch, {"README.md": "# app\n"} if files is None else files)
        self._state = State(repo, self._git, beside and beside._state)
        self._discussion = Discussion(self._state)
        self._ci = Ci(self._state)
        super().__init__()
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
        self.unreadable = self._state.unreadable
        self.required_checks = self._state.required_checks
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

    def _route(self, request):
        return next((each for each in self._neighbours[1:] if each._is_named_by(request)), self)._answer(request)

    def _is_named_by(self, request):
        if request.path == "/graphql":
            return "{owner}/{name}".format_map(defaultdict(str, json.loads(request.body)["variables"])) == self.repo
        starts = (f"/repos/{self.repo}/", f"/{self.repo}.git/", f"/repositories/{self._state.id}/")
        return f"{request.path}/".lower().startswith(starts)

    def _answer(self, request):
        if found := GIT_PATH.fullmatch(request.path):
            if not self._whose(self._password(request)):
                return Reply(401, b"Invalid username or token.\n", {"www-authenticate": 'Basic realm="GitHub"'})
            if request.body == b"0000":  # git's probe before a large body must not use up a fault or a callback
                return self._transport(request, found)
            return self._as_planned(request, lambda: self._transport(request, found))
        if request.method == "GET" and (log := LOG_PATH.fullmatch(request.path)):
            return self._as_planned(request, lambda: self._rest.download_log(int(log["job"])))
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if self.app and request.path.endswith(("/installation", "/access_tokens")):
            return self._as_planned(request, lambda: self.app.answer(request, token))
        if scheme.lower() not in ("token", "bearer") or not (actor := self._whose(token)):
            return Refusal(401, "Bad credentials").reply()
        if request.path in self._attachments:
            return self._as_planned(request, lambda: Reply(200, self._attachments[request.path]))
        reply = self._as_planned(request, lambda: self._rest.answer(request, actor))
        reply.headers = self._account_headers(spend=reply.status != 304) | reply.headers
        return reply

    def _whose(self, token):
        return self.login if token == self.token else BOT if self.app and self.app.accepts(token) else None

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
        if "git-receive-pack" in (found["rest"], request.query.get("service")) and not self.permissions["push"]:
            return Reply(403, f"Permission to {self.repo}.git denied.\n".encode(), {"content-type": "text/plain"})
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
