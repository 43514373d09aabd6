"""Fetches from and pushes to GitHub over HTTPS, and opens one pull request a task."""

import base64
import re
from collections.abc import Callable

from subsched_dagster.config.settings import Settings
from subsched_dagster.core.task import PullRequest, Spec, Task
from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import Base, Moved, Rejected
from subsched_dagster.forges.github import description
from subsched_dagster.forges.github.client import Client, NotFound
from subsched_dagster.forges.github.issues import Issues
from subsched_dagster.forges.github.replies import Pull
from subsched_dagster.store.database import Store
from subsched_dagster.text import one_line
from subsched_dagster.workspace.git import Git, GitError
from subsched_dagster.workspace.repository import Repository, task_ref

_TOO_BAD = re.compile(r"(HTTP|error:) (413|422)")


class GitHubForge:
    fast_forwards = False

    def __init__(self, slug: str, settings: Settings, store: Store, repository: Repository) -> None:
        self._settings = settings
        self._repository = repository
        self.client = Client(settings.github.api_url, store)
        self.issues = Issues(self.client, slug)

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
        pulls = list(self.client.pages(f"{self.issues.path}/pulls", Pull, query))
        merged = [pull for pull in pulls if pull.merged_at and self._is_ours(pull, task)]
        return next((pull.record for pull in merged + [pull for pull in pulls if pull.state == "open"]), None)

    def pull_request(self, known: PullRequest) -> PullRequest:
        try:
            return self.client.get(f"{self.issues.path}/pulls/{known.number}", Pull).record
        except NotFound:
            return known.but(state="closed")

    def deliver(self, task: Task, cancelled: Callable[[], bool]) -> PullRequest | None:
        assert task.commits.base
        assert task.commits.verified
        self._push(task)
        if found := self.find_pull_request(task):
            return found
        if cancelled():
            return None
        diff_stat = self._repository.diff_stat(task.commits.base, task.commits.verified)
        request = {
            "title": description.title(task),
            "body": description.body(task, self._settings, diff_stat),
            "head": task.branch,
            "base": self.base_name,
        }
        try:
            return self.client.send("POST", f"{self.issues.path}/pulls", request, Pull).record
        except NotFound as error:
            raise Outage("github", f"{error}; the token needs write access to pull requests", lasting=True) from None

    def _is_ours(self, pull: Pull, task: Task) -> bool:
        return (pull.body or "").startswith(description.opening_line(task)) or pull.head.sha == task.commits.verified

    def _push(self, task: Task) -> None:
        ref = f"refs/heads/{task.branch}"
        lease = f"--force-with-lease={ref}:{task.commits.pushed or ''}"
        git = Git(self._repository.path, self._authorization())
        result = git.attempt(
            "push", "--porcelain", lease, "--", self.issues.repo.clone_url, f"{task.commits.verified}:{ref}"
        )
        said = one_line(f"{result.stdout} {result.stderr}", 800)
        if "[rejected]" in result.stdout:
            raise Moved(f"someone pushed to {task.branch}")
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
