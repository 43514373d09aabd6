"""Finds out, before or after a push, whether the forge would refuse every task's work or only one's."""

import re
from contextlib import suppress
from urllib.parse import quote

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import Outage, SubschedError, Unpushable
from subsched_dagster.forges.base import BranchMoved, NotFound, NotPermitted, Rejected
from subsched_dagster.forges.shared.api import Api, Branch
from subsched_dagster.forges.shared.remote import Remote
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.workspace.sealing import seal_of

SIGNING = "set commit.gpgsign and user.signingkey in the checkout's git config"
_OF_THE_CHANGE = re.compile(r"secret|push protection|GH00[19]|large file|too large|file size|exceeds|413|422", re.I)
_OF_A_PERMISSION = re.compile(r"`?workflows?`? (scope|permission)|force.push|protected branch|GH006", re.I)


class Refusals:
    def __init__(self, api: Api, repo: Repo, remote: Remote, settings: Settings) -> None:
        self._api, self._repo, self._remote = api, repo, remote
        self._seal = seal_of(remote.bare, settings)
        self.prefix_setting = f"{settings.forge_section}.pull_requests.branch_prefix"
        self.branch = f"{settings.forge.pull_requests.branch_prefix}issue-0"
        """Named like a task's branch, though no issue has that number."""

    def check(self) -> None:
        """Try the branches' names, the signing key and the token, and change nothing on the forge."""
        for folder in (self.branch[: slash.start()] for slash in re.finditer("/", self.branch)):
            with suppress(NotFound):
                if self._api.get(f"{self._repo.path}/branches/{quote(folder)}", Branch).name == folder:
                    remedy = f"rename it, or set {self.prefix_setting}"
                    raise Unpushable(f"git allows no branch under {folder}/ while there is a branch {folder}; {remedy}")
        with suppress(BranchMoved):
            self._remote.push(self.branch, self._seal.sample(), None, "--dry-run")

    def explained(self, refusal: Rejected, base: str) -> SubschedError:
        """Return whose trouble a refused push is. Where its words do not tell, an empty commit is pushed to see."""
        if _OF_THE_CHANGE.search(str(refusal)):
            return refusal
        if "refusing to allow" not in str(refusal) and self._is_refused(self._seal.sample(base)):
            remedy = f"; {SIGNING}" if re.search("signature|signed c|unverified", str(refusal)) else ""
            return Unpushable(f"{refusal}; it refuses an empty commit too{remedy}")
        return NotPermitted(str(refusal)) if _OF_A_PERMISSION.search(str(refusal)) else refusal

    def _is_refused(self, commit: str) -> bool:
        try:
            self._remote.push(self.branch, commit, self._remote.fetch_branch(self.branch, "refs/bases/probe"))
        except Rejected:
            return True
        with suppress(Rejected, Outage):
            self._remote.push(self.branch, "", commit)
        return False
