"""Delivers a task's work to a forge: pushes its branch, and opens and updates its one pull request."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import BASE_REF, Base, ForeignCommit, NotFound
from subsched_dagster.forges.comments import MARKER, quoted_prose
from subsched_dagster.forges.shared import description
from subsched_dagster.forges.shared.api import Api, Pull
from subsched_dagster.forges.shared.people import ForgePeople
from subsched_dagster.forges.shared.remote import Remote
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.stacks import chosen_base, is_stack_branch
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.workspace.history import is_merge_of_blockers
from subsched_dagster.workspace.repository import task_ref


class ForgeHost(ABC):
    fast_forwards = False
    max_title: int
    """The most characters that a pull request's title may have."""

    def __init__(self, api: Api, repo: Repo, people: ForgePeople, settings: Settings, remote: Remote) -> None:
        self._api, self._repo, self._people = api, repo, people
        self._settings, self._remote, self._bare = settings, remote, remote.bare

    @abstractmethod
    def _read(self, number: int) -> Pull:
        """Return a pull request. A closed one has the head that it was closed with."""

    @abstractmethod
    def _of_branch(self, branch: str) -> list[Pull]:
        """Return the pull requests from a branch of this repository, in any state, the newest first."""

    @abstractmethod
    def _open(self, request: dict[str, object], *, draft: bool) -> Pull:
        """Open a pull request with this title, body, head and base."""

    @abstractmethod
    def _set_draft(self, pull: Pull, *, draft: bool) -> None:
        """Make a pull request a draft, or ready for review, unless it is so already."""

    @property
    def base_name(self) -> str:
        return self._settings.forge.base_branch or self._repo.details.default_branch

    def fetch_base(self) -> Base:
        if commit := self._remote.fetch_branch(self.base_name, BASE_REF):
            return Base(self.base_name, commit)
        setting = f"{self._settings.forge_section}.base_branch"
        raise Outage(FORGE, f"the repository has no branch {self.base_name}; check {setting}", lasting=True)

    def fetch_branch(self, task: Task) -> str | None:
        return self._remote.fetch_branch(task.branch, task_ref(task.key, "remote"))

    def find_pull_request(self, task: Task) -> PullRequest | None:
        pulls = self._of_branch(task.branch)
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
            return self._read(known.number).record
        except NotFound:
            return known.but(state="closed")

    def fetch_named(self, branch: str) -> str | None:
        return self._remote.fetch_branch(branch, "refs/bases/probe")

    def fetch_commit(self, task: Task, commit: str) -> bool:
        return self._remote.fetch_commit(commit, task_ref(task.key, "remote"))

    def push(self, task: Task, base: Base) -> None:
        commits = task.commits
        assert commits.base
        assert commits.verified
        if base.is_ours:
            self._push_merged_blockers(task, base.name, commits.base)
        self._remote.push(task.branch, commits.verified, commits.pushed)

    def publish(self, task: Task, base: Base, found: PullRequest | None) -> Task:
        assert task.commits.base
        assert task.commits.verified
        diff_stat = self._bare.diff_stat(task.commits.base, task.commits.verified)
        parts = description.parts(task, self._settings, diff_stat)
        draft = task.weakened and not task.waived
        try:
            if found:
                pr = self._update(task, found, parts, base.name)
                if draft != task.followup.drafted:  # otherwise the state is a person's to choose
                    self._set_draft(self._read(pr.number), draft=draft)
                self._reply(task, pr)
            else:
                title, text = description.title(task, self.max_title), description.body(parts)
                pr = self._open(
                    {"title": title, "body": text, "head": task.branch, "base": base.name}, draft=draft
                ).record
        except NotFound as error:
            raise Outage(FORGE, f"{error}; the token needs write access to pull requests", lasting=True) from None
        # A person's choice of base stays one for as long as the record differs from it.
        chosen = found is not None and chosen_base(task.but(pr=found), self.base_name) == pr.base
        stays = chosen and (pr.base, base.name) != (self.base_name, self.base_name)
        task = task.but(pr=pr).following(drafted=draft)
        return task.following(description=parts, base=task.followup.base if stays else base.name)

    def _update(self, task: Task, pr: PullRequest, parts: Mapping[str, str], base: str) -> PullRequest:
        """Update an open pull request's text and base, but only where they are as subsched left them."""
        path = f"{self._repo.path}/pulls/{pr.number}"
        pull = self._read(pr.number)
        text = description.updated(pull.body or "", task.followup.description, parts)
        changes = {"body": text} if text != (pull.body or "") and len(text) <= description.MAX_BODY else {}
        base = chosen_base(task.but(pr=pull.record), self.base_name) or base
        if changes := changes | ({"base": base} if base != pull.base.ref else {}):
            self._api.send("PATCH", path, changes, Pull)
        return pr.but(head=task.commits.verified, base=base, mergeable=None)

    def _reply(self, task: Task, pr: PullRequest) -> None:
        """Answer people's review comments once, saying whether the work was revised."""
        mark = f"{MARKER} reply {pr.head} {len(task.followup.heard)} -->"
        if not task.followup.owes_reply or any(mark in (each.body or "") for each in self._people.comments(pr.number)):
            return
        done = f"Revised in {pr.head}" if task.followup.revised else "Nothing was changed"
        try:
            self._people.post(pr.number, f"{mark}\n\n{done}.\n\n{quoted_prose(task.last_summary or 'No summary.')}")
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
        tip = self._remote.fetch_branch(branch, task_ref(task.key, "merged-blockers"))
        # A pull request of its that was merged into this branch is being replaced, and so loses nothing.
        if tip and not is_merge_of_blockers(self._bare, tip) and not task.followup.merged_aside:
            raise ForeignCommit(f"someone pushed to {branch}, which subsched rebuilds; move that commit off it")
        self._remote.push(branch, commit, tip)
