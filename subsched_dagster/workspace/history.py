"""Rewrites a task's commits inside the bare repository. Nothing is checked out, so nothing is ever half done."""

from collections.abc import Sequence

from subsched_dagster.errors import SubschedError
from subsched_dagster.text import without_closing_keywords
from subsched_dagster.workspace.git import GitError
from subsched_dagster.workspace.repository import Repository


class Conflict(SubschedError):
    def __init__(self, files: Sequence[str]) -> None:
        super().__init__(f"conflicts in {', '.join(files)}")
        self.files = files


def tidy(repository: Repository, seed: str, snapshot: str) -> str:
    """The agent's commits in a line on `seed`: none empty, none touching `.ai`, none closing an issue."""
    git = repository.git
    original = [entry for entry in _entries(repository, seed) if _is_private(entry)]
    tip = seed
    for commit in git("rev-list", "--reverse", "--first-parent", snapshot, f"^{seed}").split():
        entries = [entry for entry in _entries(repository, commit) if not _is_private(entry)]
        tree = git("mktree", "-z", stdin="".join(f"{entry}\0" for entry in entries + original))
        tip = _copy(repository, commit, tree, tip)
    return tip


def rebase(repository: Repository, head: str, base: str, theirs: str | None, old_base: str | None) -> str:
    """Replays the task's own commits on `base`, and on `theirs`, whose history is kept as a person pushed it."""
    git = repository.git
    foundations = [base, theirs] if theirs else [base]
    if old_base and not repository.descends(base, old_base):
        foundations.append(old_base)  # what was dropped from the base, perhaps a secret, must not come back
    elif all(repository.descends(head, foundation) for foundation in foundations):
        return head
    if theirs is None or repository.descends(base, theirs):
        tip = base
    elif repository.descends(theirs, base):
        tip = theirs
    else:
        tree = _merge(repository, theirs, base)
        tip = git("commit-tree", tree, "-p", theirs, "-p", base, stdin="Merge the base branch\n")
    for commit in git("rev-list", "--reverse", "--topo-order", "--no-merges", head, "--not", *foundations).split():
        # git 2.39 cannot be told the merge base, so the tip's tree poses as a sibling of the commit.
        sibling = git("commit-tree", repository.tree(tip), "-p", f"{commit}^", stdin="sibling\n")
        tip = _copy(repository, commit, _merge(repository, sibling, commit), tip)
    return tip


def squash(repository: Repository, head: str, onto: str, message: str) -> str:
    return repository.git("commit-tree", repository.tree(head), "-p", onto, stdin=f"{message}\n")


def contains(repository: Repository, commit: str, work: str) -> bool:
    """Whether merging `work` would add nothing, which stays true of a change that was rebased or squashed."""
    return _attempt_merge(repository, commit, work) == (repository.tree(commit), [])


def merge_all(repository: Repository, tips: Sequence[str]) -> str:
    """The same tips always give the same commit."""
    merged = tips[0]
    for tip in tips[1:]:
        dates = dict.fromkeys(
            ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), repository.git("show", "-s", "--format=%cI", tip)
        )
        parents = ("-p", merged, "-p", tip)
        merged = repository.git(
            "commit-tree", _merge(repository, merged, tip), *parents, stdin="Merge blockers\n", env=dates
        )
    return merged


def with_conflict_markers(repository: Repository, head: str, old_base: str, base: str) -> tuple[str, list[str]]:
    """The whole change as one commit on `base`, and the files that have markers."""
    sibling = repository.git("commit-tree", repository.tree(base), "-p", old_base, stdin="sibling\n")
    tree, files = _attempt_merge(repository, sibling, head)
    return repository.git("commit-tree", tree, "-p", base, stdin="Work with conflicts\n"), files


def _merge(repository: Repository, ours: str, theirs: str) -> str:
    tree, files = _attempt_merge(repository, ours, theirs)
    if files:
        raise Conflict(files)
    return tree


def _attempt_merge(repository: Repository, ours: str, theirs: str) -> tuple[str, list[str]]:
    result = repository.git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
    tree, *files = result.stdout.rstrip("\0").split("\0")
    if result.returncode == 1 and tree:
        return tree, files or ["the folder layout"]
    if result.returncode:
        raise GitError(f"git merge-tree failed: {result.stderr.strip()}")
    return tree, []


def _copy(repository: Repository, commit: str, tree: str, parent: str) -> str:
    if tree == repository.tree(parent):
        return parent
    shown = repository.git("show", "--no-patch", "--date=raw", "--format=%an%x00%ae%x00%ad%x00%B", commit)
    name, email, date, message = shown.split("\0", 3)
    author = {"GIT_AUTHOR_NAME": name or repository.identity.name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
    return repository.git("commit-tree", tree, "-p", parent, stdin=without_closing_keywords(message), env=author)


def _entries(repository: Repository, commit: str) -> list[str]:
    return [entry for entry in repository.git("ls-tree", "-z", commit).split("\0") if entry]


def _is_private(entry: str) -> bool:
    return entry.partition("\t")[2] == ".ai"
