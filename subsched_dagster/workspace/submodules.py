"""Reads which submodules a commit has, and keeps each one's history where sandboxes can read it."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from subsched_dagster.workspace.git import FETCH, Git
from subsched_dagster.workspace.shared import Shared, borrow, create_bare, remove_unfinished_packs
from subsched_dagster.workspace.sources import Missing, Source, failure

GITLINK = "160000"
_TAGS = "+refs/tags/*:refs/tags/*"
# A submodule's git directory names its working tree, which a run worker does not have.
_WITHOUT_FILES = "--upload-pack=git --work-tree=. upload-pack"


@dataclass(frozen=True)
class Declared:
    """One section of `.gitmodules`."""

    path: str
    address: str


def settings_in(git: Git, commit: str, file: str) -> dict[str, str]:
    """Return what a committed file in git's config format says. It has no settings if it is missing."""
    if not (text := git.attempt("cat-file", "blob", f"{commit}:{file}").stdout.removeprefix("\ufeff")):
        return {}
    read = git.attempt("config", "--no-includes", "--file", "-", "--list", "-z", stdin=text)
    if read.returncode:
        raise Missing(f"{file} cannot be read: {read.stderr.strip().removeprefix('fatal: ').partition(' in ')[0]}")
    return dict(entry.partition("\n")[::2] for entry in read.stdout.split("\0") if entry)


def declared_in(git: Git, commit: str) -> dict[str, Declared]:
    """Return the submodules that `git clone --recursive` would check out, by name."""
    settings = settings_in(git, commit, ".gitmodules")
    sections = [key.removesuffix(".path") for key in settings if key.startswith("submodule.") and key.endswith(".path")]
    return {
        name: Declared(settings[f"{section}.path"].rstrip("/"), settings.get(f"{section}.url", ""))
        for section in sections
        if settings.get(f"{section}.update") != "none"
        and ".." not in (name := section.removeprefix("submodule.")).split("/")
        and not name.startswith("/")
    }


@dataclass(frozen=True)
class Module:
    """A bare copy of one submodule's repository. It holds only what was fetched from the submodule's source."""

    shared: Shared
    key: str

    @classmethod
    def named(cls, shared: Shared, parent: str, address: str) -> "Module":
        """Name it by the addresses that lead to it, as they are written, so that a clone finds it with no source."""
        return cls(shared, hashlib.sha256(f"{parent}\0{address}".encode(errors="replace")).hexdigest()[:20])

    @property
    def path(self) -> Path:
        return self.shared.path / "modules" / f"{self.key}.git"

    def has(self, commit: str) -> bool:
        return (self.path / _pin(commit)).exists()

    def fetch(self, source: Source, commit: str, what: str) -> None:
        """Fetch a commit, with the branches and tags around it, unless it is here."""
        if self.has(commit):
            return
        with FileLock(self.shared.lock):
            if not (self.path / "objects").exists():
                create_bare(self.path)
            remove_unfinished_packs(self.path)
            for lock in list(self.path.rglob("*.lock")):  # a killed fetch's
                lock.unlink()
            said: list[str] = []
            for place, branches, config in _places(source):
                options = (_WITHOUT_FILES,) if os.path.isabs(place) else ()
                git, fetch = Git(self.path, config), (*FETCH, *options, "--update-shallow", "--prune", "--", place)
                if (done := git.attempt(*fetch, f"+{branches}/*:refs/heads/*", _TAGS)).returncode:
                    said.append(done.stderr)
                elif (done := git.attempt(*fetch, f"+{commit}:{_pin(commit)}")).returncode:
                    said.append(f"it has no commit {commit[:12]} ({done.stderr})")
                else:
                    return
        advice = "; if your checkout can fetch it, run `git submodule update --init --recursive` there"
        if source.address is None:
            rule = "has an address that subsched does not use: only HTTP, ssh and relative ones work from a server"
            raise Missing(f"{what} {rule}{advice if source.work_tree else ''}")
        error = failure(f"{what} cannot be fetched from {source.address}", said[len(source.git_dirs)])
        raise Missing(f"{error}{advice}") if source.work_tree else error

    def check_out(self, folder: Path, commit: str, *, standalone: bool) -> None:
        """Put a commit in a folder that is empty, or that this has filled before and no sandbox has had."""
        git = Git(folder)
        if not (folder / ".git").exists():
            git("init", "--quiet", "--template=")
            if not standalone:
                borrow(folder / ".git", self.path, self.path)
        refs = ("+refs/heads/*:refs/remotes/origin/*", _TAGS, _pin(commit))
        git(*FETCH, "--update-shallow", "--prune", self.path, *refs)
        git("checkout", "--quiet", "--force", "--detach", commit)


def _pin(commit: str) -> str:
    """Return the ref that says that a commit has arrived with all its history."""
    return f"refs/pinned/{commit}"


def _places(source: Source) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Yield each place to try, with where its published branches are, and the settings for it."""
    for git_dir in source.git_dirs:
        yield str(git_dir), "refs/remotes/origin", {}
    if source.address:
        for config in source.configs(source.address):
            yield source.address, "refs/heads", config
