"""Rewrites a task's commits inside the bare repository. Nothing is checked out, so nothing is ever half done."""

from collections.abc import Sequence

from subsched_dagster.errors import SubschedError
from subsched_dagster.text import inert
from subsched_dagster.workspace import diffs
from subsched_dagster.workspace.git import GitError
from subsched_dagster.workspace.repository import Repository

_BLOCKERS_MERGED = "Merge blockers"
MAX_SEARCHED_COMMITS = 200


class Conflict(SubschedError):
    def __init__(self, files: Sequence[str]) -> None:
        super().__init__(f"conflicts in {', '.join(files)}")
        self.files = files


def tidy(repository: Repository, seed: str, snapshot: str) -> str:
    """Copy the agent's commits onto `seed` in one line, and return the last.

    Empty commits and changes to `.ai` are dropped. A message loses what could close an issue or mention a person.
    """
    git = repository.git
    original = [entry for entry in _entries(repository, seed) if _is_private(entry)]
    tip = seed
    for commit in git("rev-list", "--reverse", "--first-parent", snapshot, f"^{seed}").split():
        entries = [entry for entry in _entries(repository, commit) if not _is_private(entry)]
        tree = git("mktree", "-z", stdin="".join(f"{entry}\0" for entry in entries + original))
        tip = _copy(repository, commit, tree, tip)
    return tip


def rebase(repository: Repository, head: str, base: str, theirs: str | None, old_base: str | None) -> str:
    """Replay the task's own commits on `base`, and return the new head.

    `theirs` is a commit that a person pushed to the task's branch. It is built on too, and never rewritten.
    """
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
    return _replay(repository, head, foundations, tip)


def move_unpublished(repository: Repository, head: str, base: str, published: str, onto: str) -> str:
    """Copy the work done since the `published` commit onto `onto`, the branch as a person has left it.

    Only the new work moves, so nothing that the person removed comes back.
    """
    if repository.descends(head, published):
        return _replay(repository, head, [published, base], onto)
    # It has been rebased or squashed since, so only the contents tell what is new.
    before = squash(repository, _merge(repository, published, base), base, "Published work")
    tree = _merge(repository, _as_sibling(repository, onto, before), _as_sibling(repository, head, before))
    return _copy(repository, head, tree, onto)


def on_seed(repository: Repository, snapshot: str, seed: str, floors: Sequence[str], message: str) -> str:
    """Squash a snapshot whose agent rewrote its history into one commit on `seed`.

    The `floors` are commits that the agent was given. Any that it dropped are merged back in first.
    """
    for floor in floors:
        if not repository.descends(snapshot, floor) and not _has_files_of(repository, snapshot, floor):
            tree = _merge(repository, snapshot, floor, "--allow-unrelated-histories")
            snapshot = repository.git("commit-tree", tree, "-p", snapshot, "-p", floor, stdin="Restored\n")
    return squash(repository, snapshot, seed, message)


def _has_files_of(repository: Repository, snapshot: str, floor: str) -> bool:
    """Return whether the snapshot still has a dropped commit's files, as after a soft reset and not a hard one."""
    git = repository.git
    fork = repository.fork_point(snapshot, floor) or git("mktree")
    from_floor, from_fork = (diffs.summarize(git, "diff", "--no-renames", each, snapshot) for each in (floor, fork))
    return from_floor.lines < from_fork.lines and set(from_floor.paths) <= set(from_fork.paths)


def only_catches_up(repository: Repository, new: str, old: str, base: str) -> bool:
    """Return whether `new` is the change of `old`, merged with or rebased on more of `base`."""
    fork = repository.fork_point(new, base)
    return fork is not None and _attempt_merge(repository, old, fork) == (repository.tree(new), [])


def has_landed(repository: Repository, tip: str, work: str) -> bool:
    """Return whether `work` reached `tip` by a merge, a squash or a rebase, even if its lines changed afterwards."""
    if repository.descends(tip, work):
        return True
    if not repository.fork_point(tip, work):
        return False
    paths = repository.changed_files(tip, work)
    touching = repository.git("--literal-pathspecs", "rev-list", "--reverse", tip, f"^{work}", "--", *paths).split()
    return any(contains(repository, commit, work) for commit in (tip, *touching[:MAX_SEARCHED_COMMITS]))


def _replay(repository: Repository, head: str, foundations: Sequence[str], tip: str) -> str:
    own = repository.git("rev-list", "--reverse", "--topo-order", "--no-merges", head, "--not", *foundations)
    for commit in own.split():
        tip = _copy(repository, commit, _merge(repository, _as_sibling(repository, tip, f"{commit}^"), commit), tip)
    return tip


def _as_sibling(repository: Repository, commit: str, parent: str) -> str:
    """Return a child of `parent` with the commit's files. That sets a merge's base, which git 2.39 cannot be told."""
    return squash(repository, commit, parent, "sibling")


def squash(repository: Repository, head: str, onto: str, message: str) -> str:
    """Return one new commit on `onto` that has the files of `head`."""
    return repository.git("commit-tree", repository.tree(head), "-p", onto, stdin=f"{message}\n")


def contains(repository: Repository, commit: str, work: str) -> bool:
    """Return whether merging `work` into `commit` would add nothing, as after it was rebased or squashed there."""
    return _attempt_merge(repository, commit, work) == (repository.tree(commit), [])


def merge_all(repository: Repository, tips: Sequence[str]) -> str:
    """Merge these commits, and return the result. The same tips always give the same commit."""
    merged = tips[0]
    for tip in tips[1:]:
        dates = dict.fromkeys(
            ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), repository.git("show", "-s", "--format=%cI", tip)
        )
        parents = ("-p", merged, "-p", tip)
        merged = repository.git(
            "commit-tree", _merge(repository, merged, tip), *parents, stdin=f"{_BLOCKERS_MERGED}\n", env=dates
        )
    return merged


def merged_tree(repository: Repository, ours: str, theirs: str, since: str | None = None) -> str:
    """Return the tree of a merge. With `since`, only what `theirs` has changed since that commit is merged."""
    if since:
        ours, theirs = _as_sibling(repository, ours, since), _as_sibling(repository, theirs, since)
    return _merge(repository, ours, theirs)


def is_merge_of_blockers(repository: Repository, commit: str) -> bool:
    """Return whether `merge_all` made the commit, and nobody has amended it."""
    parents, _, subject = repository.git("show", "--no-patch", "--format=%P%n%s", commit).partition("\n")
    if subject != _BLOCKERS_MERGED or len(parents.split()) != 2:
        return False
    return _attempt_merge(repository, *parents.split()) == (repository.tree(commit), [])


def with_conflict_markers(repository: Repository, head: str, old_base: str, base: str) -> tuple[str, list[str]]:
    """Return the whole change as one commit on `base`, and the files in which it has conflict markers."""
    tree, files = _attempt_merge(repository, _as_sibling(repository, base, old_base), head)
    return repository.git("commit-tree", tree, "-p", base, stdin="Work with conflicts\n"), files


def _merge(repository: Repository, ours: str, theirs: str, *options: str) -> str:
    tree, files = _attempt_merge(repository, ours, theirs, *options)
    if files:
        raise Conflict(files)
    return tree


def _attempt_merge(repository: Repository, ours: str, theirs: str, *options: str) -> tuple[str, list[str]]:
    """Return the tree of a merge, and the files that conflict."""
    merge = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *options)
    result = repository.git.attempt(*merge, ours, theirs)
    tree, *files = result.stdout.rstrip("\0").split("\0")
    if result.returncode == 1 and tree:
        return tree, files or ["the folder layout"]
    if result.returncode:
        raise GitError(f"git merge-tree failed: {result.stderr.strip()}")
    return tree, []


def _copy(repository: Repository, commit: str, tree: str, parent: str) -> str:
    """Commit `tree` on `parent` with the author and message of `commit`. Return `parent` if that changes nothing."""
    if tree == repository.tree(parent):
        return parent
    shown = repository.git("show", "--no-patch", "--date=raw", "--format=%an%x00%ae%x00%ad%x00%B", commit)
    name, email, date, message = shown.split("\0", 3)
    name = inert(name).strip() or repository.identity.name
    author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": inert(email), "GIT_AUTHOR_DATE": date}
    return repository.git("commit-tree", tree, "-p", parent, stdin=inert(message), env=author)


def _entries(repository: Repository, commit: str) -> list[str]:
    return [entry for entry in repository.git("ls-tree", "-z", commit).split("\0") if entry]


def _is_private(entry: str) -> bool:
    return entry.partition("\t")[2] == ".ai"
