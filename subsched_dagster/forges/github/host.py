"""Fetches from and pushes to GitHub over HTTPS, and opens one pull request a task."""

import base64
import re
from collections.abc import Mapping

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import BASE_REF, Base, BranchMoved, ForeignCommit, NotFound, Rejected
from subsched_dagster.forges.comments import MARKER, quoted
from subsched_dagster.forges.github import description
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.github.people import GitHubPeople
from subsched_dagster.forges.github.replies import Pull
from subsched_dagster.forges.github.repo import GitHubRepo
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.stacks import chosen_base, is_stack_branch
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.text import one_line
from subsched_dagster.workspace.git import Git, GitError
from subsched_dagster.workspace.history import is_merge_of_blockers
from subsched_dagster.workspace.repository import Repository, task_ref

_TOO_BAD = re.compile(r"(HTTP|error:) (413|422)")


class GitHubHost:
    fast_forwards = False

    def __init__(
        self, client: Client, repo: GitHubRepo, people: GitHubPeople, settings: Settings, bare: Repository
    ) -> None:
        self._client, self._repo, self._people = client, repo, people
        self._settings, self._bare = settings, bare

    @property
    def base_name(self) -> str:
        return self._settings.forge.base_branch or self._repo.details.default_branch

    def fetch_base(self) -> Base:
        if commit := self._fetch(self.base_name, BASE_REF):
            return Base(self.base_name, commit)
        raise Outage(FORGE, f"the repository has no branch {self.base_name}; check github.base_branch", lasting=True)

    def fetch_branch(self, task: Task) -> str | None:
        return self._fetch(task.branch, task_ref(task.key, "remote"))

    def find_pull_request(self, task: Task) -> PullRequest | None:
        owner = self._repo.details.full_name.partition("/")[0]
        query = {"state": "all", "head": f"{owner}:{task.branch}"}
        pulls = self._client.pages(f"{self._repo.path}/pulls", Pull, query)
        # One that was merged into a branch of its stack has not delivered the task.
        pulls = [pull for pull in pulls if not (pull.merged_at and is_stack_branch(pull.base.ref))]
        merged = [
            pull
            for pull in pulls
            if pull.merged_at and (self._delivers(pull, task) or pull.head.sha == task.commits.verified)
        ]
        return next((pull.record for pull in merged + [pull for pull in pulls if pull.state == "open"]), None)

    def pull_request(self, known: PullRequest) -> PullRequest:
        try:
            return self._client.get(f"{self._repo.path}/pulls/{known.number}", Pull).record
        except NotFound:
            return known.but(state="closed")

    def fetch_named(self, branch: str) -> str | None:
        return self._fetch(branch, "refs/bases/probe")

    def fetch_commit(self, task: Task, commit: str) -> bool:
        url = self._repo.details.clone_url
        try:
            self._bare.fetch(url, commit, task_ref(task.key, "remote"), self._authorization())
        except GitError as error:
            if "not our ref" in str(error):
                return False
            raise Outage(FORGE, f"cannot fetch from GitHub: {error}") from None
        return True

    def push(self, task: Task, base: Base) -> None:
        commits = task.commits
        assert commits.base
        assert commits.verified
        if base.is_ours:
            self._push_merged_blockers(task, base.name, commits.base)
        self._push(task.branch, commits.verified, commits.pushed)

    def publish(self, task: Task, base: Base, found: PullRequest | None) -> Task:
        assert task.commits.base
        assert task.commits.verified
        diff_stat = self._bare.diff_stat(task.commits.base, task.commits.verified)
        parts = description.parts(task, self._settings, diff_stat)
        try:
            if found:
                pr = self._update(task, found, parts, base.name)
                self._reply(task, pr)
            else:
                text = description.body(parts)
                request = {"title": description.title(task), "body": text, "head": task.branch, "base": base.name}
                pr = self._client.send("POST", f"{self._repo.path}/pulls", request, Pull).record
        except NotFound as error:
            raise Outage(FORGE, f"{error}; the token needs write access to pull requests", lasting=True) from None
        # A person's choice of base stays one for as long as the record differs from it.
        chosen = found is not None and chosen_base(task.but(pr=found), self.base_name) == pr.base
        stays = chosen and (pr.base, base.name) != (self.base_name, self.base_name)
        return task.but(pr=pr).following(description=parts, base=task.followup.base if stays else base.name)

    def _update(self, task: Task, pr: PullRequest, parts: Mapping[str, str], base: str) -> PullRequest:
        """Update an open pull request's text and base, but only where they are as subsched left them."""
        path = f"{self._repo.path}/pulls/{pr.number}"
        pull = self._client.get(path, Pull)
        text = description.updated(pull.body or "", task.followup.description, parts)
        changes = {"body": text} if text != (pull.body or "") and len(text) <= description.MAX_BODY else {}
        base = chosen_base(task.but(pr=pull.record), self.base_name) or base
        if changes := changes | ({"base": base} if base != pull.base.ref else {}):
            self._client.send("PATCH", path, changes, Pull)
        return pr.but(head=task.commits.verified, base=base, mergeable=None)

    def _reply(self, task: Task, pr: PullRequest) -> None:
        """Answer people's review comments once, saying whether the work was revised."""
        mark = f"{MARKER} reply {pr.head} {len(task.followup.heard)} -->"
        if not task.followup.owes_reply or any(mark in (each.body or "") for each in self._people.comments(pr.number)):
            return
        done = f"Revised in {pr.head}" if task.followup.revised else "Nothing was changed"
        try:
            self._people.post(pr.number, f"{mark}\n\n{done}.\n\n{quoted(task.last_summary or 'No summary.')}")
        except Outage as outage:
            if not (outage.lasting and self._repo.is_isolated(outage)):  # such as a locked conversation
                raise

    def _delivers(self, pull: Pull, task: Task) -> bool:
        """Say whether a merged pull request is this task's own, so that its merge completes the task."""
        if task.pr and task.pr.number == pull.number:
            return True
        return description.opening_line(task) in (pull.body or "") and not task.followup.rediscovered

    def _push_merged_blockers(self, task: Task, branch: str, commit: str) -> None:
        """Push the branch that merges a task's blockers, unless that would erase a person's commit."""
        tip = self._fetch(branch, task_ref(task.key, "merged-blockers"))
        # A pull request of its that was merged into this branch is being replaced, and so loses nothing.
        if tip and not is_merge_of_blockers(self._bare, tip) and not task.followup.merged_aside:
            raise ForeignCommit(f"someone pushed to {branch}, which subsched rebuilds; move that commit off it")
        self._push(branch, commit, tip)

    def _push(self, branch: str, commit: str, expected: str | None) -> None:
        """Push a commit to a branch, if the branch is still at `expected`."""
        force = f"--force-with-lease=refs/heads/{branch}:{expected or ''}"
        git = Git(self._bare.path, self._authorization())
        result = git.attempt(
            "push", "--porcelain", force, "--", self._repo.details.clone_url, f"{commit}:refs/heads/{branch}"
        )
        said = one_line(f"{result.stdout} {result.stderr}", 800)
        if "[rejected]" in result.stdout:
            raise BranchMoved(f"someone pushed to {branch}")
        if ("[remote rejected]" in result.stdout and "Internal Server Error" not in said) or _TOO_BAD.search(said):
            raise Rejected(f"GitHub refused the push: {said}")
        if result.returncode:
            raise Outage(FORGE, f"cannot push to GitHub: {said}", lasting="error: 403" in said)

    def _fetch(self, branch: str, ref: str) -> str | None:
        """Fetch a branch into `ref`, and return its tip. None if there is no such branch."""
        try:
            url = self._repo.details.clone_url
            return self._bare.fetch(url, f"refs/heads/{branch}", ref, self._authorization())
        except GitError as error:
            if "couldn't find remote ref" in str(error):
                return None
            raise Outage(FORGE, f"cannot fetch from GitHub: {error}") from None

    def _authorization(self) -> dict[str, str]:
        """Return the git config that sends the token to this repository alone."""
        basic = base64.b64encode(f"x-access-token:{self._client.token}".encode()).decode()
        return {f"http.{self._repo.details.clone_url}.extraHeader": f"Authorization: Basic {basic}"}
