"""The history of the base branch and of its submodules, which clones borrow instead of copying."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from subsched_dagster.workspace import files
from subsched_dagster.workspace.git import Git

ALTERNATES = "objects/info/alternates"
_TIP = "refs/heads/base"
_LINK = re.compile(rb".*/shared/(base\.git|modules/[0-9a-f]+\.git)/objects\n", re.DOTALL)
_SANDBOXES_OWN = ("workspace", "cache")


@dataclass(frozen=True)
class Shared:
    """A folder that every sandbox of a project may read, and none may write. It holds no task's unmerged work.

    No object ever leaves it, because a workspace may need any.
    """

    path: Path

    @property
    def base(self) -> Path:
        return self.path / "base.git"

    @property
    def lock(self) -> Path:
        """The lock for writing a submodule's history. It is outside, where no sandbox can hold it."""
        return self.path.with_name("modules.lock")

    @property
    def is_mountable(self) -> bool:
        """Whether a container can have it at its own path, which it cannot inside the container's own folders."""
        return self.path.parts[1] not in _SANDBOXES_OWN

    def add(self, source: Git, commit: str) -> bool:
        """Copy a commit's history from a repository, whose lock is held. Return whether that was the first."""
        tip = self.base / _TIP
        known = tip.read_text().strip() if tip.exists() else None
        if known == commit:
            return False
        wanted = f"{commit}\n" + (f"^{known}\n" if known else "")
        pack = ("pack-objects", "--quiet", "--revs", "--delta-base-offset", "--non-empty")
        source(*pack, self.base / "objects/pack/pack", stdin=wanted)
        tip.with_suffix(".lock").unlink(missing_ok=True)
        Git(self.base)("update-ref", _TIP, commit)  # by which a clone knows what it need not fetch
        return known is None

    def compact(self) -> None:
        """Join the small packs. A git that is reading one of them finds the new pack by itself."""
        remove_unfinished_packs(self.base)
        Git(self.base)("repack", "-d", "-n", "--quiet", "--geometric=2", "--no-write-bitmap-index")

    def relink(self, clone: Path) -> None:
        """Point a clone here again, if the home has moved since it was made. A standalone clone stays so."""
        git_dirs = [".git"]
        if files.is_folder(clone / ".git") and files.is_folder(clone / ".git/modules"):
            for folder, folders, names in os.walk(clone / ".git/modules"):
                if "HEAD" in names:
                    git_dirs.append(os.path.relpath(folder, clone))
                    folders[:] = [name for name in folders if name == "modules"]
        for link in (f"{git_dir}/{ALTERNATES}" for git_dir in git_dirs):
            found = _LINK.fullmatch(files.read_bytes(clone, link, files.MAX_READ_BYTES) or b"")
            if found and found[0] != (right := b"%s/%s/objects\n" % (bytes(self.path), found[1])):
                files.overwrite(clone, link, right)


def create_bare(path: Path) -> None:
    """Make a repository elsewhere and move it into place, as git cannot finish what a killed `git init` began."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=path.parent, prefix="repo.draft-"))
    Git(draft)("init", "--quiet", "--bare", "--template=")
    files.remove(path)
    draft.rename(path)


def borrow(git_dir: Path, lender: Path, shallow_like: Path) -> None:
    """Let a new clone read the objects of another repository, whose history ends where `shallow_like`'s does."""
    (git_dir / ALTERNATES).write_bytes(bytes(lender / "objects") + b"\n")
    if (shallow_like / "shallow").exists():
        shutil.copyfile(shallow_like / "shallow", git_dir / "shallow")


def remove_unfinished_packs(git_dir: Path) -> None:
    """Delete what a killed fetch or repack has left. The writers' lock must be held."""
    for pattern in ("tmp_*", ".tmp-*"):
        for path in (git_dir / "objects/pack").glob(pattern):
            path.unlink(missing_ok=True)
