"""Gives commits the operator's identity, sign-off and signature. It runs on the host, so no sandbox sees a key."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import Unpushable, is_disk_full
from subsched_dagster.workspace.git import Git, GitError
from subsched_dagster.workspace.repository import Repository

_FIELDS = "%x00".join(("%T", "%P", "%an", "%ae", "%ad", "%cn", "%ce", "%B"))


@dataclass(frozen=True)
class Seal:
    repository: Repository
    signs_off: bool

    @property
    def is_plain(self) -> bool:
        return not self.signs_off and self.repository.identity.signing is None

    @property
    def digest(self) -> str:
        """It changes with the identity, the key or the sign-off."""
        identity = self.repository.identity.but(signs_off=self.signs_off)
        return hashlib.sha256(identity.model_dump_json().encode()).hexdigest()[:16]

    def on(self, head: str, foundations: Sequence[str], *, anew: bool = False) -> str:
        """Return `head` with each of its commits since the foundations sealed, and every file as it was.

        A commit that lacks nothing keeps its id, unless `anew`. One that an agent has signed off asks that of all.
        """
        git, identity = self.repository.git, self.repository.identity
        own = git("rev-list", "--reverse", "--topo-order", "--header", head, "--not", *foundations).split("\0")
        own = [raw for raw in own if raw]
        trailer, operator = f"Signed-off-by: {identity.name} <{identity.email}>", (identity.name, identity.email)
        signs_off = self.signs_off or any(trailer in raw for raw in own)
        copies: dict[str, str] = {}
        for raw in own:
            commit, headers = raw[:40], raw.partition("\n\n")[0]
            lacks = (signs_off and trailer not in raw) or (identity.signing is not None and "\ngpgsig " not in headers)
            if not (lacks or anew or copies):
                continue
            shown = git("show", "--no-patch", "--date=raw", f"--format={_FIELDS}", commit)
            tree, parents, name, email, date, committer, committers_email, message = shown.split("\0", 7)
            if (name, email) == (committer, committers_email):  # both are the operator, perhaps as they were before
                message = message.replace(f"Signed-off-by: {name} <{email}>", trailer)
                name, email = operator
            if signs_off and trailer not in message:
                message = git("interpret-trailers", "--no-divider", "--trailer", trailer, stdin=f"{message.rstrip()}\n")
            author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
            copies[commit] = self._commit(tree, [copies.get(each, each) for each in parents.split()], message, author)
        return copies.get(head, head)

    def once(self, head: str, foundations: Sequence[str]) -> str:
        """Like `on`, but the same head always gives the same commit, which a signature by itself would not."""
        if self.is_plain:
            return head
        ref = f"refs/sealed/{head}-{self.digest}"
        if not (sealed := self.repository.git.resolve(ref)):
            self.repository.keep(ref, sealed := self.on(head, foundations))
        return sealed

    def sample(self, parent: str | None = None) -> str:
        """Return a sealed commit that changes nothing, with which to try the key or a push."""
        git = self.repository.git
        tree, parents = (self.repository.tree(parent), ("-p", parent)) if parent else (git("mktree"), ())
        commit = git("commit-tree", tree, *parents, stdin="chore: try whether subsched may push [skip ci]\n")
        return self.on(commit, [parent] if parent else [])

    def _commit(self, tree: str, parents: Sequence[str], message: str, author: dict[str, str]) -> str:
        git, signing = self.repository.git, self.repository.identity.signing
        arguments = ["commit-tree", tree, *(word for parent in parents for word in ("-p", parent))]
        if signing is None:
            return git(*arguments, stdin=f"{message.rstrip()}\n", env=author)
        try:
            signer = Git(git.directory, {**git.config, **signing})
            return signer(*arguments, "--gpg-sign", stdin=f"{message.rstrip()}\n", env=author)
        except GitError as error:
            if is_disk_full(error):
                raise
            remedy = "unlock the key in its agent, or turn commit.gpgsign off for this repository"
            raise Unpushable(f"commits cannot be signed ({error}); {remedy}") from None


def seal_of(repository: Repository, settings: Settings) -> Seal:
    return Seal(repository, settings.commits.sign_off or repository.identity.signs_off)
