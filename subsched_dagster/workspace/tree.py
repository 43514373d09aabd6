"""Reads one commit's files, without a checkout."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

from subsched_dagster.graph.paths import PathIndex
from subsched_dagster.workspace.git import Git

MAX_SCRIPT_BYTES = 1 << 20


class Tree:
    """The files of one commit. Without a commit, as where there is no repository, it is empty."""

    def __init__(self, git: Git, commit: str | None) -> None:
        self._git, self.commit = git, commit
        self._texts: dict[str, str] = {}

    @classmethod
    def first_of(cls, checkout: Path, *names: str) -> Self:
        """Return the tree of the first of these names that is a commit in the checkout."""
        git = Git(checkout, as_operator=True)
        return cls(git, next(filter(None, map(git.resolve, names)), None))

    @cached_property
    def _listing(self) -> dict[str, list[str]]:
        """Each file's mode, type, id and size."""
        listing = self._git("ls-tree", "-r", "-l", "-z", "--full-tree", self.commit) if self.commit else ""
        entries = (entry.split("\t", 1) for entry in listing.split("\0") if entry)
        return {path: facts.split() for facts, path in entries if facts.split()[1] == "blob"}

    @cached_property
    def sizes(self) -> dict[str, int]:
        return {path: int(facts[3]) for path, facts in self._listing.items()}

    def entry(self, path: str) -> str:
        """Return a file's mode and id, as git's index wants them."""
        return f"{self._listing[path][0]} {self._listing[path][2]}"

    def has(self, pattern: str) -> bool:
        """Return whether a path, folder or glob matches any file."""
        return pattern in self.sizes or bool(self.sizes and self._index.overlapping(pattern))

    @cached_property
    def _index(self) -> PathIndex:
        return PathIndex(self.sizes)

    def read(self, path: str) -> str | None:
        """Return a file's text, or None if it is missing or too large for a script."""
        self.load([path])
        return self._texts.get(path)

    def text(self, path: str) -> str:
        return self.read(path) or ""

    def load(self, paths: Iterable[str]) -> None:
        """Read these files ahead, with one git process."""
        small = (path for path in paths if self.sizes.get(path, MAX_SCRIPT_BYTES + 1) <= MAX_SCRIPT_BYTES)
        if not (wanted := [path for path in small if path not in self._texts]):
            return
        ids = "".join(f"{self._listing[path][2]}\n" for path in wanted)
        content, start = self._git("cat-file", "--batch", stdin=ids).encode(errors="surrogateescape"), 0
        for path in wanted:
            start = content.index(b"\n", start) + 1
            self._texts[path] = content[start : start + self.sizes[path]].decode(errors="surrogateescape")
            start += self.sizes[path] + 1
