"""Delivers a task's work to a forge: pushes its branch, and opens and updates its one pull request."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import FORGE, Outage, Unpushable
from subsched_dagster.forges.base import BASE_REF, Base, ForeignCommit, NotFound, Rejected
from subsched_dagster.forges.shared import description
from subsched_dagster.forges.shared.answers import answer
from subsched_dagster.forges.shared.api import Api, Pull
from subsched_dagster.forges.shared.people import ForgePeople
from subsched_dagster.forges.shared.refusals import Refusals
from subsched_dagster.forges.shared.remote import Remote
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.forges.shared.rivals import settles
from subsched_dagster.forges.template import template_in
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.stacks import chosen_base, is_stack_branch
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.workspace.history import is_merge_of_blockers
from subsched_dagster.workspace.messages import only_subject
from subsched_dagster.workspace.repository import task_ref
from subsched_dagster.workspace.selection import steps_for
from subsched_dagster.workspace.sources import Source

MAX_RIVALS = 500
"""So many open pull requests, those that changed last, are searched for one that settles an issue."""


class ForgeHost(ABC):
    fast_forwards = False
    max_title: int
    """The most characters that a pull request's title may have."""
    draft_prefix = ""
    """What the title of a draft starts with."""

    def __init__(self, api: Api, repo: Repo, people: ForgePeople, settings: Settings, remote: Remote) -> None:
        self._api, self._repo, self._people = api, repo, people
        self._settings, self._remote, self._bare = settings, remote, remote.bare
        self.refusals = Refusals(api, repo, remote, settings)

    @abstractmethod
    def _read(self, number: int) -> Pull:
        """Return a pull request. A closed one has the head that it was closed with."""

    @abstractmethod
    def _of_branch(self, branch: str) -> list[Pull]:
        """Return the pull requests from a branch of this repository, in any state, the newest first."""

    @abstractmethod
    def _all_open(self) -> list[Pull]: ...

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
        if commit := self._remote.fetch_branch(name := self.base_name, BASE_REF):
            return Base(name, commit)
        self._repo.confirm()
        if self.base_name != name:  # the default branch has been renamed
            return self.fetch_base()
        setting = f"{self._settings.forge_section}.base_branch"
        raise Outage(FORGE, f"the repository has no branch {self.base_name}; check {setting}", lasting=True)

    def source(self) -> Source:
        return self._remote.source()

    def fetch_branch(self, task: Task) -> str | None:
        return self._remote.fetch_branch(task.branch, task_ref(task.key, "remote"))

    def find_pull_request(self, task: Task) -> PullRequest | None:
        pulls = self._of_branch(task.branch)
        # One that was merged into a branch of its stack has not delivered the task.
        pulls = [pull for pull in pulls if not (pull.merged_at and is_stack_branch(pull.base.ref, task.branch_prefix))]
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
            self._repo.confirm()
            return known.but(state="closed")

    def rival(self, task: Task) -> PullRequest | None:
        unknown = (pull for pull in self._all_open() if f"pull:{pull.number}" not in task.followup.heard)
        return next((pull.record for pull in unknown if settles(pull, task, self._repo.details.full_name)), None)

    def fetch_named(self, branch: str) -> str | None:
        return self._remote.fetch_branch(branch, "refs/bases/probe")

    def fetch_commit(self, task: Task, commit: str) -> bool:
        return self._remote.fetch_commit(commit, task_ref(task.key, "remote"))

    def push(self, task: Task, base: Base) -> None:
        commits = task.commits
        assert commits.base
        assert commits.verified
        self._remote.push_large_files(commits.base, commits.verified)
        try:
            if base.is_ours:
                self._push_merged_blockers(task, base.name, commits.base)
            self._remote.push(task.branch, commits.verified, commits.pushed)
        except Rejected as refusal:
            raise self.refusals.explained(refusal, commits.base) from None

    def publish(self, task: Task, base: Base, found: PullRequest | None) -> Task:
        assert task.commits.base
        assert task.commits.verified
        diff_stat = self._bare.diff_stat(task.commits.base, task.commits.verified)
        gate = steps_for(self._settings.verification, self._bare, task.commits.base, task.commits.verified)
        parts = description.parts(task, self._settings, diff_stat, template_in(self._bare, task.commits.base), gate)
        weakened, always_draft = task.weakened and not task.waived, self._settings.forge.pull_requests.draft
        try:
            if found:
                task, pr = self._update(task, found, parts, base.name)
                if weakened != task.followup.drafted and (weakened or not always_draft):  # else it is a person's choice
                    self._set_draft(self._read(pr.number), draft=weakened)
                self._reply(task, pr)
            else:
                title = description.title(task, only_subject(self._bare, task), self.max_title)
                request = {"title": title, "body": description.body(parts), "head": task.branch, "base": base.name}
                task, pr = task.following(title=title), self._open_or_pause(request, draft=weakened or always_draft)
        except NotFound as error:
            raise Outage(FORGE, f"{error}; the token needs write access to pull requests", lasting=True) from None
        if not task.pr:
            task = task.following(troubles=task.followup.troubles | self._introduce(pr))
        # A person's choice of base stays one for as long as the record differs from it.
        chosen = found is not None and chosen_base(task.but(pr=found), self.base_name) == pr.base
        stays = chosen and (pr.base, base.name) != (self.base_name, self.base_name)
        task = task.but(pr=pr).following(drafted=weakened)
        return task.following(description=parts, base=task.followup.base if stays else base.name)

    def propose(self, branch: str, commit: str, title: str, body: str) -> PullRequest:
        if found := next((pull for pull in self._all_open() if pull.head.ref == branch), None):
            return found.record
        self._remote.push(branch, commit, self.fetch_named(branch))
        request = {"title": title[: self.max_title], "body": body, "head": branch, "base": self.base_name}
        return self._open_or_pause(request, draft=False)

    def _open_or_pause(self, request: Mapping[str, object], *, draft: bool) -> PullRequest:
        try:
            return self._open(dict(request), draft=draft).record
        except Outage as outage:
            if outage.lasting and self._repo.is_isolated(outage):
                raise Unpushable(f"the token may not open a pull request: {outage}") from None
            raise

    def _introduce(self, pr: PullRequest) -> dict[str, str]:
        """Give a new pull request its labels and reviewers, and return what the forge has refused, and why."""
        wanted, troubles = self._settings.forge.pull_requests, {}
        names = [name for name in wanted.reviewers if name.casefold() != pr.author.casefold()]  # as both forges refuse
        steps = (
            {"label its pull request": partial(self._people.label, pr.number, wanted.labels)} if wanted.labels else {}
        )
        for name in names:  # one at a time, as one wrong name would refuse them all
            who = {"team_reviewers": [name.partition("/")[2]]} if "/" in name else {"reviewers": [name]}
            path = f"{self._repo.path}/pulls/{pr.number}/requested_reviewers"
            steps[f"ask {name} for a review"] = partial(self._api.write, "POST", path, who)
        for what, step in steps.items():
            try:
                step()
            except (NotFound, Rejected, Outage) as error:
                if isinstance(error, Outage) and not error.lasting:
                    raise
                troubles[what] = str(error)
        return troubles

    def _update(self, task: Task, pr: PullRequest, parts: Mapping[str, str], base: str) -> tuple[Task, PullRequest]:
        """Update an open pull request's title, text and base, but only where they are as subsched left them."""
        pull, followup = self._read(pr.number), task.followup
        text = description.updated(pull.body or "", followup.description, parts)
        changes = {"body": text} if text != (pull.body or "") and len(text) <= description.MAX_BODY else {}
        shown = pull.title.removeprefix(self.draft_prefix)
        written = followup.title or description.title(task.but(title=""), None, self.max_title)  # 1.0.0 kept none
        title = description.title(task, None, self.max_title) if task.title else written
        if shown in (written, title):
            task = task.following(title=title)
            changes |= {"title": pull.title.removesuffix(shown) + title} if title != shown else {}
        redescribed = "body" in changes and parts["summary"] != followup.description.get("summary")
        task = task.following(reworded=("title" in changes or redescribed) and not followup.revised)
        base = chosen_base(task.but(pr=pull.record), self.base_name) or base
        if changes := changes | ({"base": base} if base != pull.base.ref else {}):
            self._api.send("PATCH", f"{self._repo.path}/pulls/{pr.number}", changes, Pull)
        return task, pr.but(head=task.commits.verified, base=base, mergeable=None)

    def _reply(self, task: Task, pr: PullRequest) -> None:
        try:
            if task.followup.owes_reply:
                answer(self._people, task, pr)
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
