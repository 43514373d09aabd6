"""Reads one commit's files, for working out which of them a command reads and writes."""

from functools import cache, cached_property
from pathlib import Path
from typing import Self

from subsched_dagster.graph.paths import PathIndex
from subsched_dagster.workspace.git import Git

MAX_SCRIPT_BYTES = 1 << 20


class Tree:
    """The files of one commit. Without a commit, as where there is no repository, it is empty."""

    def __init__(self, git: Git, commit: str | None) -> None:
        self._git, self.commit = git, commit
        self.read = cache(self._read)

    @classmethod
    def first_of(cls, checkout: Path, *names: str) -> Self:
        """Return the tree of the first of these names that is a commit in the checkout."""
        git = Git(checkout, as_operator=True)
        return cls(git, next(filter(None, map(git.resolve, names)), None))

    @cached_property
    def sizes(self) -> dict[str, int]:
        listing = self._git("ls-tree", "-r", "-l", "-z", "--full-tree", self.commit) if self.commit else ""
        entries = (entry.split("\t", 1) for entry in listing.split("\0") if entry)
        return {path: int(facts.split()[3]) for facts, path in entries if facts.split()[1] == "blob"}

    def has(self, pattern: str) -> bool:
        """Return whether a path, folder or glob matches any file."""
        return pattern in self.sizes or bool(self.sizes and self._index.overlapping(pattern))

    @cached_property
    def _index(self) -> PathIndex:
        return PathIndex(self.sizes)

    def _read(self, path: str) -> str | None:
        if self.sizes.get(path, MAX_SCRIPT_BYTES + 1) > MAX_SCRIPT_BYTES:
            return None
        return self._git("cat-file", "blob", f"{self.commit}:{path}")
