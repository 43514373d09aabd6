"""Finds the tracked files that a command has touched in a checkout, without running git there or reading them."""

import os
from pathlib import Path

from subsched_dagster.workspace.repository import Repository


class TrackedFiles:
    def __init__(self, repository: Repository, commit: str, checkout: Path) -> None:
        self._checkout = checkout
        paths = repository.git("ls-tree", "-r", "-z", "--name-only", commit).split("\0")
        submodules = repository.contents.listing(commit).submodules
        self._stamps = {path: self._stamp(path) for path in paths if path and path not in submodules}

    def touched(self) -> list[str]:
        """Return the paths that may have changed since the last call, or at first since this object was made."""
        before, self._stamps = self._stamps, {path: self._stamp(path) for path in self._stamps}
        return [path for path, stamp in self._stamps.items() if stamp != before[path]]

    def _stamp(self, path: str) -> tuple[int, ...]:
        try:
            status = os.lstat(os.path.join(self._checkout, path))
        except OSError:
            return ()
        return status.st_ctime_ns, status.st_size, status.st_mode  # no program can set the time of the last change
