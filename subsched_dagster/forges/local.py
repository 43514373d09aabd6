"""Delivers a manifest's tasks to the integration branch of the operator's repository, with no server."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from subsched_dagster.errors import InvalidInput, Outage
from subsched_dagster.forges.base import Base, BranchMoved
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.scheduling.checkout import Checkout
from subsched_dagster.text import one_line
from subsched_dagster.workspace.git import Git, GitError
from subsched_dagster.workspace.lfs import LargeFiles
from subsched_dagster.workspace.repository import LOCAL_BASE, Repository
from subsched_dagster.workspace.sources import Source

BRANCH = "subsched/integration"
REF = f"refs/heads/{BRANCH}"
# Whatever the repository's own config says, a push never updates the files of a checkout or runs a hook.
_RECEIVE_PACK = "git -c receive.denyCurrentBranch=refuse -c core.hooksPath=/dev/null -c gc.auto=0 receive-pack"


def refuse_shallow(checkout: Path) -> None:
    """Refuse a checkout that is shallow, or no git repository, as commits cannot be exchanged with it."""
    shallow = Git(checkout, as_operator=True).attempt("rev-parse", "--is-shallow-repository")
    if shallow.returncode:
        raise InvalidInput(f"{checkout} is not a git repository, so a manifest's work has nowhere to go")
    if shallow.stdout.strip() == "true":
        raise InvalidInput(f"{checkout} is a shallow clone; run: git fetch --unshallow")


def fetch_from_checkout(checkout: Checkout, repository: Repository, commit: str) -> str:
    """Copy a commit of the operator's checkout into the project's bare repository."""
    refuse_shallow(checkout.root)
    return repository.fetch(str(checkout.git_dir), commit, "refs/bases/checkout")


def source_of(checkout: Checkout) -> Source:
    return Source.of_checkout(checkout.root, checkout.git_dir)


def start_integration_branch(checkout: Path) -> None:
    """Make the integration branch at the checkout's HEAD, unless it exists."""
    refuse_shallow(checkout)
    git = Git(checkout, {"core.filesRefLockTimeout": "10000"}, as_operator=True)
    if git.resolve(REF) is None:
        if not (head := git.resolve("HEAD")):
            raise InvalidInput(f"{checkout} has no commit yet for {BRANCH} to start from")
        try:
            git("update-ref", REF, head, "")
        except GitError:
            if git.resolve(REF) is None:  # or else another command has just made it
                raise


class IntegrationBranch:
    fast_forwards = True

    def __init__(self, checkout: Checkout, repository: Repository) -> None:
        self._checkout, self._remote = checkout, str(checkout.git_dir)
        self._repository = repository

    def fetch_base(self) -> Base:
        with self._reaching():
            return Base(BRANCH, self._repository.fetch(self._remote, REF, LOCAL_BASE))

    def source(self) -> Source:
        return source_of(self._checkout)

    def fetch_branch(self, task: Task) -> str | None:
        return None

    def find_pull_request(self, task: Task) -> PullRequest | None:
        return None

    def push(self, task: Task, base: Base) -> None:
        assert task.commits.verified
        ours, theirs = self._repository.contents.large_files, LargeFiles(self._checkout.git_dir, self._checkout.git_dir)
        for pointer in ours.added_by(task.commits.verified, f"^{base.commit}"):
            if not theirs.take(pointer, ours.git_dir, pointer.place):
                raise Outage("checkout", f"the Git LFS object {ours.path(pointer)} is damaged", lasting=True)
        self.move(base.commit, task.commits.verified)

    def move(self, old: str, new: str) -> None:
        """Move the branch, unless it has left `old`."""
        push = ("push", "--porcelain", f"--force-with-lease={REF}:{old}", f"--receive-pack={_RECEIVE_PACK}")
        result = self._repository.git.attempt(*push, self._remote, f"{new}:{REF}")
        if "currently checked out" in result.stdout:
            raise Outage("checkout", f"{BRANCH} is checked out, so it cannot move; switch away from it", lasting=True)
        if "[rejected]" in result.stdout:
            raise BranchMoved(f"{BRANCH} has moved")
        if result.returncode:
            raise Outage("checkout", f"cannot move {BRANCH}: {one_line(result.stderr + result.stdout)}")

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """Turn a failure to read the branch into an outage that the operator has to end."""
        try:
            yield
        except GitError as error:
            gone = "couldn't find remote ref" in str(error)
            why = "it has been deleted; give `run`, `up` or `allow` the manifest again" if gone else error
            raise Outage("checkout", f"cannot read {BRANCH} in {self._remote}: {why}", lasting=True) from None
