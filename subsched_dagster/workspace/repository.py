"""The project's bare repository, which only the host writes."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from subsched_dagster.scheduling.checkout import Identity
from subsched_dagster.text import printable
from subsched_dagster.workspace import lfs
from subsched_dagster.workspace.contents import Contents
from subsched_dagster.workspace.git import FETCH, Git
from subsched_dagster.workspace.shared import ALTERNATES, Shared, borrow, create_bare, remove_unfinished_packs

# Left out of every commit even where the repository does not ignore them.
_TOOL_FOLDERS = "/.ai __pycache__ .pytest_cache .mypy_cache .ruff_cache *.egg-info .venv node_modules .pnpm-store"
TEST_REPORT = "subsched-junit.xml"
"""Where `init` has a runner report. An agent that runs the gate's commands writes it too."""
EXCLUDED = "".join(f"{folder}/\n" for folder in _TOOL_FOLDERS.split()) + f"{TEST_REPORT}\n"
FORGE_BASE, LOCAL_BASE, VERIFIED_BASE = "refs/bases/github", "refs/bases/local", "refs/verify/base"


class Repository:
    """Holds every base and every task's commits. It is made on first use."""

    def __init__(self, path: Path, identity: Identity) -> None:
        self.path = path
        self.identity = identity
        self.shared = Shared(path.with_name("shared"))

    @cached_property
    def git(self) -> Git:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not (self.path / ALTERNATES).exists():
            self._create()
        return Git(self.path, {"user.name": self.identity.name, "user.email": self.identity.email})

    @cached_property
    def contents(self) -> Contents:
        return Contents(self.git, self.shared)

    def _create(self) -> None:
        """Make whatever is missing. A repository from 1.0.0 lacks only the shared history."""
        with self._writing():
            for path in (self.shared.base, self.path):
                if not (path / "objects").exists():
                    create_bare(path)
            draft = self.path / f"{ALTERNATES}.new"
            draft.parent.mkdir(exist_ok=True)
            lender = os.path.relpath(self.shared.base / "objects", self.path / "objects")  # as a home may move
            draft.write_text(f"{lender}\n")
            draft.replace(self.path / ALTERNATES)

    def fetch(self, remote: str, source: str, ref: str, config: Mapping[str, str] | None = None, *options: str) -> str:
        """Fetch `source` from the remote into `ref`, and return its commit."""
        git = self.git
        with self._writing(ref):
            Git(self.path, config or {})(*FETCH, *options, "--", remote, f"+{source}:{ref}")
            commit = git("rev-parse", ref)
            if self._is_shared(ref) and self.shared.add(git, commit):
                self._repack()
            return commit

    def _is_shared(self, ref: str) -> bool:
        """Whether any task may read a ref's history. An issue's may not read commits that only the checkout has."""
        return ref in (FORGE_BASE, VERIFIED_BASE) or (ref == LOCAL_BASE and not self.git.resolve(FORGE_BASE))

    def compact(self) -> None:
        """Pack the objects and the refs, and drop the copies of what is shared. No commit is lost."""
        git = self.git
        with self._writing("packed-refs"):
            self.shared.compact()
            self._repack()
            git("pack-refs", "--all")

    def _repack(self) -> None:
        # Commits are made without the lock, and a task may name one that no ref does, so the unreachable stay.
        remove_unfinished_packs(self.path)
        self.git("repack", "-a", "-d", "-l", "-n", "--quiet", "--keep-unreachable", "--no-write-bitmap-index")

    def keep(self, ref: str, commit: str) -> None:
        """Point `ref` at the commit, so that git does not discard it."""
        git = self.git
        with self._writing(ref):
            git("update-ref", ref, commit)

    def import_bundle(self, bundle: Path, source: str, ref: str) -> str:
        """Fetch `source` from a bundle into `ref`, and return its commit. Nothing arrives if git's fsck objects."""
        # git 2.39 skips fsck when it fetches from a bundle, so the bundle stops over in a scratch repository.
        with tempfile.TemporaryDirectory(dir=bundle.parent) as directory:
            scratch = Git(Path(directory))
            scratch("init", "--quiet", "--bare", "--template=")
            borrow(Path(directory), self.path, self.path)
            scratch(*FETCH, bundle, f"{source}:refs/heads/incoming")
            return self.fetch(directory, "refs/heads/incoming", ref, {"fetch.fsckObjects": "true"})

    def clone(
        self, target: Path, branch: str, commit: str, base_name: str, base: str, *, standalone: bool = False
    ) -> None:
        """Make a clone with `branch` at `commit`, and with the history of that commit and of `base`.

        Unless `standalone`, it borrows what is shared, and so works only where that can be read. It gets the
        submodules and the Git LFS files that `contents` has fetched.
        """
        target.mkdir(parents=True)
        git = Git(target)
        git("init", "--quiet", "--template=", "--initial-branch", branch)
        if not (standalone := standalone or not self.shared.is_mountable):
            borrow(target / ".git", self.shared.base, self.git.directory)
        git(*FETCH, "--update-shallow", self.path, commit, f"{base}:refs/remotes/origin/{base_name}")
        git("reset", "--quiet", "--hard", commit)
        (target / ".git/info").mkdir(exist_ok=True)
        (target / ".git/info/exclude").write_text(EXCLUDED)
        _keep_line_endings(git)
        with (target / ".git/config").open("a", encoding="utf-8", errors="surrogateescape") as config:
            config.write(f"[user]\n\tname = {_quoted(self.identity.name)}\n\temail = {_quoted(self.identity.email)}\n")
            config.write(lfs.FILTER)
        self.contents.fill(git, base, commit, EXCLUDED, standalone=standalone)

    def descends(self, commit: str, ancestor: str) -> bool:
        """Return whether `ancestor` is the commit, or is in its history."""
        return commit == ancestor or self.git.attempt("merge-base", "--is-ancestor", ancestor, commit).returncode == 0

    def fork_point(self, one: str, other: str) -> str | None:
        """Return the newest commit that both have, if they share any."""
        return self.git.attempt("merge-base", one, other).stdout.strip() or None

    def tree(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def changed_files(self, base: str, commit: str) -> tuple[str, ...]:
        """Return the paths that changed since the commit left `base`, or their top folders if there are over 1,000."""
        listing = self.diff(base, commit, "--name-only", "--no-renames", "-z")
        paths = [printable(path) for path in listing.split("\0") if path]
        return tuple(paths if len(paths) <= 1000 else dict.fromkeys("".join(path.partition("/")[:2]) for path in paths))

    def diff(self, base: str, commit: str, *options: str) -> str:
        return self.git("diff", *options, f"{base}...{commit}")

    def diff_stat(self, base: str, commit: str) -> str:
        return self.diff(base, commit, "--stat=100", "--stat-count=50")

    @contextmanager
    def _writing(self, ref: str | None = None) -> Iterator[None]:
        """Hold the lock that every writer of this repository takes."""
        with FileLock(self.path.with_suffix(".lock")):
            if ref:  # every writer of refs holds the lock above, so git's own can only be a killed one's
                (self.path / f"{ref}.lock").unlink(missing_ok=True)
            yield


def _quoted(value: str) -> str:
    """Return a value as git's config file needs it written."""
    return '"' + value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n") + '"'


def _keep_line_endings(clone: Git) -> None:
    """Turn conversions off for the files that were committed against their own attributes.

    In a fresh clone git shows those as modified, and an agent's `git commit -a` would rewrite every line of them.
    """
    if not clone("ls-files", "--", ":(glob)**/.gitattributes"):
        return
    clone("read-tree", "HEAD")  # so that git compares contents, and not times
    clone.attempt("update-index", "-q", "--refresh")
    if paths := [path for path in clone("diff-files", "--name-only", "-z").split("\0") if path]:
        patterns = (re.sub(r'[\s"\\*?\[]', "?", path) for path in paths)
        rules = "".join(f"/{pattern} -text !eol -ident !working-tree-encoding\n" for pattern in patterns)
        (clone.directory / ".git/info/attributes").write_text(rules, encoding="utf-8", errors="surrogateescape")
        clone("reset", "--quiet", "--hard")


def task_ref(key: str, name: str) -> str:
    return f"refs/tasks/{key}/{name}"
