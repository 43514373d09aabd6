"""Fetches from and pushes to GitHub over HTTPS, and opens one pull request a task."""

import base64
import re
from collections.abc import Callable

from subsched_dagster.config.settings import Settings
from subsched_dagster.core.spec import Spec
from subsched_dagster.core.task import PullRequest, Task
from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import Base, Moved, NotFound, Rejected
from subsched_dagster.forges.github import description
from subsched_dagster.forges.github.checks import Checks
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.github.issues import Issues
from subsched_dagster.forges.github.people import People
from subsched_dagster.forges.github.replies import Pull
from subsched_dagster.store.database import Store
from subsched_dagster.text import one_line
from subsched_dagster.workspace.git import Git, GitError
from subsched_dagster.workspace.repository import Repository, task_ref

_STACK_BRANCHES = ("subsched/issue-", "subsched/base-")
_TOO_BAD = re.compile(r"(HTTP|error:) (413|422)")


class GitHubForge:
    fast_forwards = False

    def __init__(self, slug: str, settings: Settings, store: Store, repository: Repository) -> None:
        self._settings = settings
        self._repository = repository
        self.client = Client(settings.github.api_url, store)
        self.issues = Issues(self.client, slug, settings)
        self.people, self.checks = People(self.client, self.issues), Checks(self.client, self.issues)

    @property
    def base_name(self) -> str:
        return self._settings.github.base_branch or self.issues.repo.default_branch

    def refresh(self, task: Task) -> Spec:
        return self.issues.refresh(task)

    def fetch_base(self) -> Base:
        if commit := self._fetch(self.base_name, "refs/bases/github"):
            return Base(self.base_name, commit)
        raise Outage("github", f"the repository has no branch {self.base_name}; check github.base_branch", lasting=True)

    def fetch_branch(self, task: Task) -> str | None:
        return self._fetch(task.branch, task_ref(task.key, "remote"))

    def find_pull_request(self, task: Task) -> PullRequest | None:
        owner = self.issues.repo.full_name.partition("/")[0]
        query = {"state": "all", "head": f"{owner}:{task.branch}"}
        pulls = self.client.pages(f"{self.issues.path}/pulls", Pull, query)
        # One that was merged into a branch of its stack has not delivered the task.
        pulls = [pull for pull in pulls if not (pull.merged_at and pull.base.ref.startswith(_STACK_BRANCHES))]
        merged = [
            pull
            for pull in pulls
            if pull.merged_at and (self._delivers(pull, task) or pull.head.sha == task.commits.verified)
        ]
        return next((pull.record for pull in merged + [pull for pull in pulls if pull.state == "open"]), None)

    def pull_request(self, known: PullRequest) -> PullRequest:
        try:
            return self.client.get(f"{self.issues.path}/pulls/{known.number}", Pull).record
        except NotFound:
            return known.but(state="closed")

    def branch_is_gone(self, branch: str) -> bool:
        return self._fetch(branch, "refs/bases/probe") is None

    def deliver(self, task: Task, base: Base, cancelled: Callable[[], bool]) -> PullRequest | None:
        commits = task.commits
        assert commits.base
        assert commits.verified
        if base.is_ours:
            self._push(base.name, commits.base, "--force")
        self._push(task.branch, commits.verified, f"--force-with-lease=refs/heads/{task.branch}:{commits.pushed or ''}")
        found = self.find_pull_request(task)
        if (found and found.state == "merged") or (not found and cancelled()):
            return found
        text = description.body(task, self._settings, self._repository.diff_stat(commits.base, commits.verified))
        try:
            if not found:
                request = {"title": description.title(task), "body": text, "head": task.branch, "base": base.name}
                return self.client.send("POST", f"{self.issues.path}/pulls", request, Pull).record
            self._update(task, found, text, base.name)
        except NotFound as error:
            raise Outage("github", f"{error}; the token needs write access to pull requests", lasting=True) from None
        return found.but(head=commits.verified, base=base.name, mergeable=None)

    def _update(self, task: Task, pr: PullRequest, text: str, base: str) -> None:
        path = f"{self.issues.path}/pulls/{pr.number}"
        # A person's text is theirs.
        changes = {"body": text} if self._is_ours(self.client.get(path, Pull), task) else {}
        if changes := changes | ({"base": base} if base != pr.base else {}):
            self.client.send("PATCH", path, changes, Pull)
        mark = f"{description.MARKER} reply {task.commits.verified} {len(task.followup.heard)} -->"
        if task.followup.owes_reply and not any(mark in (each.body or "") for each in self.people.comments(pr.number)):
            done = (
                "Nothing was changed"
                if task.commits.verified == task.commits.pushed
                else f"Revised in {task.commits.verified}"
            )
            self.people.post(
                pr.number, f"{mark}\n\n{done}.\n\n{description.quoted(task.last_summary or 'No summary.')}"
            )

    def _delivers(self, pull: Pull, task: Task) -> bool:
        known = task.pr is not None and task.pr.number == pull.number
        return self._is_ours(pull, task) and (known or not task.followup.rediscovered)

    def _is_ours(self, pull: Pull, task: Task) -> bool:
        return (pull.body or "").startswith(description.opening_line(task))

    def _push(self, branch: str, commit: str, force: str) -> None:
        git = Git(self._repository.path, self._authorization())
        result = git.attempt(
            "push", "--porcelain", force, "--", self.issues.repo.clone_url, f"{commit}:refs/heads/{branch}"
        )
        said = one_line(f"{result.stdout} {result.stderr}", 800)
        if "[rejected]" in result.stdout:
            raise Moved(f"someone pushed to {branch}")
        if ("[remote rejected]" in result.stdout and "Internal Server Error" not in said) or _TOO_BAD.search(said):
            raise Rejected(f"GitHub refused the push: {said}")
        if result.returncode:
            raise Outage("github", f"cannot push to GitHub: {said}", lasting="error: 403" in said)

    def _fetch(self, branch: str, ref: str) -> str | None:
        try:
            url = self.issues.repo.clone_url
            return self._repository.fetch(url, f"refs/heads/{branch}", ref, self._authorization())
        except GitError as error:
            if "couldn't find remote ref" in str(error):
                return None
            raise Outage("github", f"cannot fetch from GitHub: {error}") from None

    def _authorization(self) -> dict[str, str]:
        basic = base64.b64encode(f"x-access-token:{self.client.token}".encode()).decode()
        return {f"http.{self.issues.repo.clone_url}.extraHeader": f"Authorization: Basic {basic}"}
