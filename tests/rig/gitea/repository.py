"""One repository on the real Gitea, as a test sees it: what a person does there, named as on the double of GitHub."""

import base64
import time
from types import SimpleNamespace

import httpx

from tests.rig.github.repository import Repository
from tests.rig.github.state import LOGIN, Ref
from tests.rig.site import until

from .front import Front
from .runner import run_next_job

_REVIEW_EVENTS = {"CHANGES_REQUESTED": "REQUEST_CHANGES", "COMMENTED": "COMMENT"}


def next_second():
    """Wait for a new second, as Gitea's times cannot order two changes within one."""
    time.sleep(1.01 - time.time() % 1)


class GiteaRepository:
    """It belongs to `maintainer`, whose token subsched has. `reviewer` may write too, and `outsider` may not."""

    token_variable = "GITEA_TOKEN"

    def __init__(self, server, root, repo="acme/app", private=False):
        self.server, self.repo, self.default_branch = server, repo, "main"
        self.owner, self._path, self._labels = repo.split("/")[0], f"/repos/{repo}", {}
        self.token = server.token(LOGIN, "write:issue", "write:repository", "read:organization")
        server.api("POST", "/orgs", LOGIN, username=self.owner)
        # With a first commit, because only a background queue ends the emptiness of a repository that is pushed to.
        server.api("POST", f"/orgs/{self.owner}/repos", LOGIN, name=repo.split("/")[1], private=private, auto_init=True)
        for login, permission in {"reviewer": "write", **({"outsider": "read"} if private else {})}.items():
            server.own_token(login)
            self.api("PUT", f"/collaborators/{login}", permission=permission)
        self._git = Repository(root, "main", {"README.md": "# app\n"})
        self._push("+main")
        self._front = front = Front(server)
        self.fail, self.heal, self.on, self.requests = front.fail, front.heal, front.on, front.requests
        self.during = front.during
        self.url = f"{front.url}/api/v1"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._front.close()
        for repo in self.server.api("GET", f"/orgs/{self.owner}/repos", LOGIN):
            self.server.api("DELETE", f"/repos/{repo['full_name']}", LOGIN)
        self.server.api("DELETE", f"/orgs/{self.owner}", LOGIN)

    @property
    def settings(self):
        return {"forge": {"kind": "gitea", "repo": self.repo, "api_url": self.url}}

    def api(self, method, path, by=LOGIN, /, **fields):
        return self.server.api(method, self._path + path, by, **fields)

    def make_private(self):
        self.api("PATCH", "", private=True)

    # Issues

    @property
    def issues(self):
        return {each["number"]: SimpleNamespace(**each) for each in self._all("/issues", type="issues")}

    def add_issue(self, title, body="", labels=("ai-ready",), blocked_by=(), author=LOGIN, labelled_by=None):
        ids = [] if labelled_by else [self._label(name) for name in labels]
        number = self.api("POST", "/issues", author, title=title, body=body, labels=ids)["number"]
        if labelled_by:
            self.set_labels(number, labels, labelled_by)
        for blocker in blocked_by:
            self.block(number, blocker)
        return number

    def add_foreign_issue(self, repo, number, state="open", private=False):
        """Make another repository of the same owner, with issues up to this number."""
        self.server.api("POST", f"/orgs/{self.owner}/repos", LOGIN, name=repo.split("/")[1], private=private)
        for _ in range(number):
            self.server.api("POST", f"/repos/{repo}/issues", LOGIN, title="An issue", closed=state == "closed")
        return Ref(repo, number)

    def block(self, number, by):
        owner, name = (self.repo if isinstance(by, int) else by.repo).split("/")
        self.api("POST", f"/issues/{number}/dependencies", owner=owner, repo=name, index=getattr(by, "number", by))

    def set_labels(self, number, labels, by=LOGIN):
        ids = [self._label(name) for name in labels]
        next_second()
        self.api("PUT", f"/issues/{number}/labels", by, labels=ids)

    def edit_issue(self, number, by=LOGIN, **text):
        next_second()
        self.api("PATCH", f"/issues/{number}", by, **text)

    def close_issue(self, number, reason="completed"):
        repo, number = (self.repo, number) if isinstance(number, int) else number
        if reason == "not_planned":
            self.api("POST", f"/issues/{number}/labels", labels=[self._label("wontfix")])
        self.server.api("PATCH", f"/repos/{repo}/issues/{number}", LOGIN, state="closed")

    def reopen_issue(self, number):
        self.api("PATCH", f"/issues/{number}", state="open")

    def delete_issue(self, number):
        self.api("DELETE", f"/issues/{number}")

    def comment(self, number, body, by=LOGIN):
        return self.api("POST", f"/issues/{number}/comments", by, body=body)["id"]

    def comments(self, number):
        return [SimpleNamespace(**each) for each in self.api("GET", f"/issues/{number}/comments")]

    def reactions(self, comment_id):
        return {each["content"] for each in self.api("GET", f"/issues/comments/{comment_id}/reactions") or ()}

    def labels(self, number):
        return [each["name"] for each in self.api("GET", f"/issues/{number}/labels")]

    def attach(self, number, content):
        """Upload a file, and return the address that the editor puts in the text."""
        url, headers = (
            f"{self.server.url}/api/v1{self._path}/issues/{number}/assets",
            {"authorization": f"token {self.token}"},
        )
        sent = httpx.post(url, headers=headers, files={"attachment": ("shot.png", content)}, trust_env=False)
        return f"/attachments/{sent.json()['uuid']}"

    def edit_comment(self, comment_id, body):
        self.api("PATCH", f"/issues/comments/{comment_id}", body=body)

    def delete_comment(self, comment_id):
        self.api("DELETE", f"/issues/comments/{comment_id}")

    # Pull requests

    @property
    def pulls(self):
        return {
            each["number"]: SimpleNamespace(**each | {"head": each["head"]["label"], "base": each["base"]["ref"]})
            for each in self._all("/pulls")
        }

    def add_pull(self, branch, title, body="", base="main", author=LOGIN):
        if self.tip(branch) is None:
            self.commit(branch, {}, f"Start {branch}")
        return self.api("POST", "/pulls", author, head=branch, base=base, title=title, body=body)["number"]

    def try_merge(self, number, method="merge", delete_branch=False):
        """Return whether it is merged. Gitea refuses while it is still checking a push."""
        fields = {"Do": method, "delete_branch_after_merge": delete_branch}
        return self.server.request("POST", f"{self._path}/pulls/{number}/merge", LOGIN, **fields).is_success

    def merge(self, number, method="merge", delete_branch=False):
        self.settled(number)
        until(lambda: self.try_merge(number, method, delete_branch))
        if delete_branch:  # it moves the pull requests on that branch in the background
            branch = self.pulls[number].head
            until(lambda: all(each.base != branch or each.state != "open" for each in self.pulls.values()))

    def settled(self, number):
        """Wait until Gitea has caught up with the last push to a pull request."""
        tip = self.tip(self.pulls[number].head)
        until(lambda: self.api("GET", f"/git/refs/pull/{number}/head")[0]["object"]["sha"] == tip)

    def mark_ready(self, number):
        self.edit_pull(number, title=self.pulls[number].title.removeprefix("WIP: "))

    def edit_pull(self, number, **changes):
        self.api("PATCH", f"/pulls/{number}", **changes)

    def close_pull(self, number):
        self.edit_pull(number, state="closed")

    def reopen_pull(self, number):
        self.edit_pull(number, state="open")

    def review(self, pull, state="CHANGES_REQUESTED", body="", comments=(), by="reviewer"):
        self.settled(pull)
        lines = [{"path": path, "new_position": line, "body": text} for path, line, text in comments]
        event = _REVIEW_EVENTS.get(state, state)
        return self.api("POST", f"/pulls/{pull}/reviews", by, event=event, body=body, comments=lines)["id"]

    def reply(self, pull, path, line, body, by="reviewer"):
        self.review(pull, "COMMENTED", comments=[(path, line, body)], by=by)
        return self._on_line(pull, path, line)[-1]["id"]

    def thread(self, pull, path, line):
        return [each["body"] for each in self._on_line(pull, path, line)]

    def _on_line(self, pull, path, line):
        reviews = f"/pulls/{pull}/reviews"
        found = [
            each
            for review in self.api("GET", reviews)
            for each in self.api("GET", f"{reviews}/{review['id']}/comments")
        ]
        return [each for each in found if (each["path"], each["position"]) == (path, line)]

    def review_reactions(self, pull, review):
        events = self.api("GET", f"/issues/{pull}/timeline")
        return self.reactions(
            next(each["id"] for each in events if (each["type"], each["review_id"]) == ("review", review))
        )

    def reviewers(self, pull):
        return [each["login"] for each in self.pulls[pull].requested_reviewers or ()]

    def dismiss(self, pull, review):
        self.api("POST", f"/pulls/{pull}/reviews/{review}/dismissals", message="Never mind")

    def changed_files(self, pull):
        found = self.pulls[pull]
        return self._fetched().changed_files(found.base, found.head)

    # CI

    def check(self, ref, name, conclusion="failure", log=""):
        """Run the job that a workflow on the branch has queued."""
        token = self.api("POST", "/actions/runners/registration-token")["token"]
        run_next_job(self.server.url, token, conclusion, log)

    def commit_status(self, ref, context, state, description=""):
        self.api("POST", f"/statuses/{self.tip(ref) or ref}", context=context, state=state, description=description)

    # Git, through a mirror

    @property
    def bare(self):
        return self._fetched().path

    def commit(self, branch, files, message="Change some files"):
        sha = self._fetched().commit(branch, files, message)
        self._push(branch)
        return sha

    def delete_branch(self, branch):
        self.api("DELETE", f"/branches/{branch}")

    def tip(self, branch):
        return self._fetched().tips().get(branch)

    def read(self, branch, path):
        return self._fetched().read(branch, path)

    def messages(self, branch):
        return self._fetched().messages(f"refs/heads/{branch}")

    def _fetched(self):
        self._transfer("fetch", "--prune", "+refs/heads/*:refs/heads/*")
        return self._git

    def _push(self, branch):
        self._transfer("push", branch)

    def _transfer(self, verb, *arguments):
        login = base64.b64encode(f"{LOGIN}:{self.token}".encode()).decode()
        url = f"{self.server.url}/{self.repo}.git"
        self._git.git("-c", f"http.extraHeader=Authorization: Basic {login}", verb, url, *arguments)

    def _label(self, name):
        if name.lower() not in self._labels:
            self._labels[name.lower()] = self.api("POST", "/labels", name=name, color="#0e8a16")["id"]
        return self._labels[name.lower()]

    def _all(self, path, **query):
        found = []
        while items := self.api("GET", path, state="all", page=len(found) // 50 + 1, limit=50, **query):
            found += items
            if len(items) < 50:
                break
        return found[::-1]
