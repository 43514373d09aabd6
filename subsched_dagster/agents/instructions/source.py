"""Reads the base commit as a checkout would show it, except that no link leads out of it."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator

from subsched_dagster.workspace.tree import Tree

MAX_LINKS = 40
MAX_VISITS = 20_000
"""How many entries one walk looks at. A few links to folders can multiply them without end."""


class Source:
    """Paths are relative to the repository's root, which is the empty path."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        # git accepts a tree with `..` in it, and these paths become names of files on the host.
        self._files = {path for path in tree.sizes if not {"", ".", ".."} & set(path.split("/"))}
        self._links = {path for path in self._files if tree.entry(path).startswith("120000")}
        self._folders: dict[str, set[str]] = defaultdict(set, {"": set()})
        for path in self._files:
            while path:
                path, name = posixpath.split(path)
                if name in self._folders[path]:
                    break
                self._folders[path].add(name)

    def folders_with(self, *names: str) -> list[str]:
        """Return the folders that have an entry with one of these names, the outer ones first."""
        found = (folder for folder, entries in self._folders.items() if not entries.isdisjoint(names))
        return sorted(found, key=lambda folder: (folder.count("/"), folder))

    def file(self, path: str) -> str | None:
        """Return the plain file that a path leads to, if it is in the commit."""
        real = self._follow(path)
        return real if real in self._files else None

    def files_in(self, folder: str) -> Iterator[str]:
        """Yield each file below a folder, by its path from that folder."""
        pending: list[tuple[str, tuple[str, ...]]] = [("", ())]
        for _ in range(MAX_VISITS):
            if not pending:
                return
            path, above = pending.pop()
            real = self._follow(posixpath.join(folder, path))
            if path and real in self._files:
                yield path
            elif real is not None and real in self._folders and real not in above:
                names = sorted(self._folders[real], reverse=True)
                pending += [(posixpath.join(path, name), (*above, real)) for name in names]

    def size(self, path: str) -> int:
        return self._tree.sizes.get(self.file(path) or "", 0)

    def is_executable(self, path: str) -> bool:
        return bool((real := self.file(path)) and self._tree.entry(real).startswith("100755"))

    def load(self, paths: list[str]) -> None:
        """Read these files ahead, with one git process."""
        self._tree.load(filter(None, map(self.file, paths)))

    def content(self, path: str) -> bytes:
        return self._tree.text(self.file(path) or "").encode(errors="surrogateescape")

    def _follow(self, path: str) -> str | None:
        if path.startswith("/"):
            return None
        real, parts, links = "", path.split("/")[::-1], 0
        while parts:
            if (part := parts.pop()) == "..":
                if not real:
                    return None
                real = posixpath.dirname(real)
            elif (step := posixpath.join(real, part)) in self._links:
                target, links = self._tree.text(step), links + 1
                if target.startswith("/") or links > MAX_LINKS:
                    return None
                parts += target.split("/")[::-1]
            elif part not in ("", "."):
                real = step
        return real
