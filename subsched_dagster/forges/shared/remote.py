"""Fetches from and pushes to a forge's repository over HTTP, with the token."""

import base64
import re
from collections.abc import Callable

from subsched_dagster.errors import FORGE, Outage, Unpushable
from subsched_dagster.forges.base import BranchMoved, NotPermitted, Rejected
from subsched_dagster.forges.shared.api import Api
from subsched_dagster.text import one_line
from subsched_dagster.workspace.git import Git, GitError
from subsched_dagster.workspace.repository import Repository
from subsched_dagster.workspace.sources import Login, Missing, Source, may_pass

_TOO_BAD = re.compile(r"(HTTP|error:) (413|422)")
_FORBIDDEN = re.compile(r"(HTTP|error:) 403")
_NOISE = re.compile(r"^(To http.*|Done$|remote:|error: failed to push.*|!\t\w*:refs/heads/)", re.MULTILINE)
_SERVER_FAULT = re.compile("Internal Server (Connection )?Error")


class Remote:
    def __init__(self, api: Api, url: Callable[[], str], bare: Repository) -> None:
        self._api, self._url, self.bare = api, url, bare

    def fetch_branch(self, branch: str, ref: str) -> str | None:
        """Fetch a branch into `ref`, and return its tip. None if there is no such branch."""
        return self._fetch(f"refs/heads/{branch}", ref, gone="couldn't find remote ref")

    def fetch_commit(self, commit: str, ref: str) -> bool:
        """Fetch a commit into `ref`. False if the forge no longer has it."""
        return self._fetch(commit, ref, gone="not our ref") is not None

    def push(self, branch: str, commit: str, expected: str | None, *options: str) -> None:
        """Push a commit to a branch, if the branch is still at `expected`. An empty commit id deletes the branch."""
        force = f"--force-with-lease=refs/heads/{branch}:{expected or ''}"
        git = Git(self.bare.path, self._authorization())
        result = git.attempt("push", "--porcelain", force, *options, "--", self._url(), f"{commit}:refs/heads/{branch}")
        said = one_line(_NOISE.sub(" ", f"{result.stdout}\n{result.stderr}"), 800)
        if "[rejected]" in result.stdout:
            raise BranchMoved(f"someone pushed to {branch}")
        if ("[remote rejected]" in result.stdout and not _SERVER_FAULT.search(said)) or _TOO_BAD.search(said):
            raise Rejected(f"{self._api.name} refused the push: {said}")
        if result.returncode and _FORBIDDEN.search(said) and "rate limit" not in said:
            raise Unpushable(f"the token may not push to {self._api.name} ({said}); give it write access to contents")
        if result.returncode:
            raise Outage(FORGE, f"cannot push to {self._api.name}: {said}")

    def source(self) -> Source:
        url = self._url()
        return Source(url, Login(url.rsplit("/", 2)[0], self._header()))

    def push_large_files(self, base: str, commit: str) -> None:
        """Upload the content of the Git LFS files that were added since `base`."""
        kept = self.bare.contents.large_files
        if not (pointers := kept.added_by(commit, f"^{base}")):
            return
        try:
            said = kept.push(self.source(), base, pointers)
        except Missing as error:
            said = str(error)
        if said:
            message = f"cannot push its Git LFS files: {one_line(said, 500)}"
            raise Outage(FORGE, message) if may_pass(said) else NotPermitted(message)

    def _fetch(self, source: str, ref: str, gone: str) -> str | None:
        try:
            return self.bare.fetch(self._url(), source, ref, self._authorization())
        except GitError as error:
            if gone in str(error):
                return None
            raise Outage(FORGE, f"cannot fetch from {self._api.name}: {error}") from None

    def _authorization(self) -> dict[str, str]:
        """Return the git config that sends the token to this repository alone."""
        return {f"http.{self._url()}.extraHeader": self._header()}

    def _header(self) -> str:
        return "Authorization: Basic " + base64.b64encode(f"x-access-token:{self._api.token}".encode()).decode()
