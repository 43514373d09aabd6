"""The project's bare repository, which only the host writes."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from subsched_dagster.scheduling.checkout import Identity
from subsched_dagster.text import printable
from subsched_dagster.workspace import files
from subsched_dagster.workspace.git import Git

FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
# Left out of every commit even where the repository does not ignore them.
_TOOL_FOLDERS = "/.ai __pycache__ .pytest_cache .mypy_cache .ruff_cache *.egg-info .venv node_modules .pnpm-store"
TEST_REPORT = "subsched-junit.xml"
"""Where `init` has a runner report. An agent that runs the gate's commands writes it too."""
EXCLUDED = "".join(f"{folder}/\n" for folder in _TOOL_FOLDERS.split()) + f"{TEST_REPORT}\n"


class Repository:
    """Holds every base and every task's commits. It is made on first use."""

    def __init__(self, path: Path, identity: Identity) -> None:
        self.path = path
        self.identity = identity

    @cached_property
    def git(self) -> Git:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not (self.path / "objects").exists():
            self._create()
        return Git(self.path, {"user.name": self.identity.name, "user.email": self.identity.email})

    def _create(self) -> None:
        """Make the repository elsewhere and move it into place, as git cannot finish what a killed `git init` began."""
        with self._writing():
            if not (self.path / "objects").exists():
                draft = Path(tempfile.mkdtemp(dir=self.path.parent, prefix="repo.draft-"))
                Git(draft)("init", "--quiet", "--bare", "--template=")
                files.remove(self.path)
                draft.rename(self.path)

    def fetch(self, remote: str, source: str, ref: str, config: Mapping[str, str] | None = None, *options: str) -> str:
        """Fetch `source` from the remote into `ref`, and return its commit."""
        git = self.git
        with self._writing(ref):
            Git(self.path, config or {})(*FETCH, *options, "--", remote, f"+{source}:{ref}")
            return git("rev-parse", ref)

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
            Path(directory, "objects/info/alternates").write_text(f"{self.path / 'objects'}\n")
            scratch(*FETCH, bundle, f"{source}:refs/heads/incoming")
            return self.fetch(directory, "refs/heads/incoming", ref, {"fetch.fsckObjects": "true"})

    def clone(self, target: Path, branch: str, commit: str, base_name: str, base: str) -> None:
        """Make a standalone clone with `branch` at `commit`. It holds only the history of that commit and of `base`."""
        target.mkdir(parents=True)
        git = Git(target)
        git("init", "--quiet", "--template=", "--initial-branch", branch)
        git(*FETCH, "--update-shallow", self.path, commit, f"{base}:refs/remotes/origin/{base_name}")
        git("reset", "--quiet", "--hard", commit)
        with (target / ".git/config").open("a", encoding="utf-8", errors="surrogateescape") as config:
            config.write(f"[user]\n\tname = {_quoted(self.identity.name)}\n\temail = {_quoted(self.identity.email)}\n")
        (target / ".git/info").mkdir(exist_ok=True)
        (target / ".git/info/exclude").write_text(EXCLUDED)
        _keep_line_endings(git)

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

    def unsupported(self, commit: str) -> str | None:
        """Describe a submodule or Git LFS file in the commit, which a plain clone would silently leave out."""
        listing = self.git("ls-tree", "-r", "-z", commit)
        for entry in listing.split("\0"):
            if entry.startswith("160000 "):
                return f"a submodule or nested repository ({entry.partition(chr(9))[2]})"
        if ".gitattributes\0" not in listing:
            return None
        lfs = self.git.attempt("grep", "-lE", "^[^#].*[[:space:]]filter=lfs", commit, "--", ":(glob)**/.gitattributes")
        return f"Git LFS files ({lfs.stdout.splitlines()[0].partition(':')[2]})" if lfs.stdout else None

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
