"""Finds, reads and opens pull requests on Gitea, and corrects where its replies mean something else than GitHub's."""

import re
from contextlib import suppress
from itertools import chain, islice

from pydantic import BaseModel

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.gitea.client import Client
from subsched_dagster.forges.gitea.issues import Event
from subsched_dagster.forges.shared.api import Pull
from subsched_dagster.forges.shared.host import MAX_RIVALS, ForgeHost
from subsched_dagster.forges.shared.memos import Memos
from subsched_dagster.forges.shared.people import ForgePeople
from subsched_dagster.forges.shared.remote import Remote
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.lifecycle.stacks import is_stack_branch

_DRAFT = "WIP: "
"""Gitea takes a pull request whose title starts so for a draft."""
_OURS = re.compile(r"issue-\d+(-round-\d+)?$")  # under any prefix


class _Source(BaseModel):
    label: str = ""
    """The branch's name, which `ref` loses when the branch is deleted."""
    repo_id: int = 0


class _ListedPull(BaseModel):
    number: int
    head: _Source | None = None


class _Index(BaseModel):
    newest: int = 0
    branches: dict[int, str] = {}
    """The branch of each pull request up to `newest` that is from one of subsched's branches."""


class _Commit(BaseModel):
    sha: str


class _Ref(BaseModel):
    object: _Commit


class GiteaHost(ForgeHost):
    max_title = 125  # Gitea cuts at a width of 255, and counts a wide character twice
    draft_prefix = _DRAFT

    def __init__(
        self, client: Client, repo: Repo, people: ForgePeople, settings: Settings, remote: Remote, memos: Memos
    ) -> None:
        super().__init__(client, repo, people, settings, remote)
        self._client, self._memos = client, memos

    def _of_branch(self, branch: str) -> list[Pull]:
        try:
            index, pulls = self._index(), []
        except NotFound as error:
            reason = f"{error}; does the repository have a commit, and pull requests turned on?"
            raise Outage(FORGE, reason, lasting=True) from None
        for number in sorted((number for number, name in index.items() if name == branch), reverse=True):
            with suppress(NotFound):  # it has been deleted
                pulls.append(self._read(number))
        return pulls

    def _all_open(self) -> list[Pull]:
        pages = self._client.each_page(f"{self._repo.path}/pulls", Pull, {"state": "open", "sort": "recentupdate"})
        return list(islice(chain.from_iterable(pages), MAX_RIVALS))

    def _open(self, request: dict[str, object], *, draft: bool) -> Pull:
        title = f"{_DRAFT if draft else ''}{request['title']}"
        return self._client.send("POST", f"{self._repo.path}/pulls", request | {"title": title}, Pull)

    def _set_draft(self, pull: Pull, *, draft: bool) -> None:
        title = (_DRAFT if draft else "") + pull.title.removeprefix(_DRAFT)
        if title != pull.title:
            self._client.send("PATCH", f"{self._repo.path}/pulls/{pull.number}", {"title": title}, Pull)

    def _index(self) -> dict[int, str]:
        """Return the branches of subsched's pull requests. Gitea cannot list by branch, so each is looked at once."""
        known, repo_id = self._memos.get("pulls", _Index), self._repo.details.id
        index = known.model_copy(deep=True)
        for page in self._client.each_page(f"{self._repo.path}/pulls", _ListedPull, {"state": "all"}):  # newest first
            for pull in page:
                index.newest = max(index.newest, pull.number)
                if pull.head and pull.head.repo_id == repo_id and _OURS.search(pull.head.label):
                    index.branches[pull.number] = pull.head.label
            if page[-1].number <= known.newest:
                break
        if index != known:
            self._memos.put("pulls", index)
        return index.branches

    def _read(self, number: int) -> Pull:
        pull = self._client.get(f"{self._repo.path}/pulls/{number}", Pull)
        if pull.state == "closed":
            pull.head.sha, pull.mergeable = self._last_head(pull), None
            return pull
        if pull.mergeable is False and not self._conflicts(pull):  # as for a draft, and for a while after each push
            pull.mergeable = None
        pull.base.ref = self._deleted_base(pull) or pull.base.ref
        return pull

    def _last_head(self, pull: Pull) -> str:
        """Return the commit that a pull request was closed with. Gitea's reply has its branch's present tip."""
        try:
            return self._client.get(f"{self._repo.path}/git/refs/pull/{pull.number}/head", list[_Ref])[0].object.sha
        except NotFound:
            return pull.head.sha

    def _conflicts(self, pull: Pull) -> bool:
        git, commits = self._bare.git, (pull.base.sha, pull.head.sha)
        fetched = all(
            commit and (git.resolve(commit) or self._remote.fetch_commit(commit, "refs/bases/compared"))
            for commit in commits
        )
        return fetched and git.attempt("merge-tree", "--write-tree", *commits).returncode != 0

    def _deleted_base(self, pull: Pull) -> str | None:
        """Return the branch of its stack, if deleting that has made Gitea aim the pull request at the wrong branch.

        Gitea picks the repository's default branch, whatever the stack was built on. That is no person's choice.
        """
        if not pull.base.ref == self._repo.details.default_branch != self.base_name:
            return None
        events = self._client.pages(f"{self._repo.path}/issues/{pull.number}/timeline", Event)
        before = next((event.old_ref for event in reversed(events) if event.type == "change_target_branch"), None)
        prefix = self._settings.forge.pull_requests.branch_prefix
        return before if before and is_stack_branch(before, prefix) and self.fetch_named(before) is None else None
