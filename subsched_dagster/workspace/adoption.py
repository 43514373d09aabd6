"""Copies an old worktree's files into a fresh clone. An agent could write that worktree, so git never runs in it."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from subsched_dagster.workspace import files
from subsched_dagster.workspace.clone import MAX_BUNDLE_BYTES, HandOverError
from subsched_dagster.workspace.git import Git


def overlay(worktree: Path, clone: Path, operators_ignores: str, submodules: Collection[str]) -> None:
    """Make the clone's files the same as the worktree's.

    Ignored files, special files, submodules and every `.git` are left out, and no link is followed.
    """
    with (clone / ".git/info/exclude").open("a", errors="surrogateescape") as exclude:
        exclude.write(operators_ignores)
    level, bytes_left = [Path()], MAX_BUNDLE_BYTES + _size(clone)
    while level:  # by depth, as a folder's `.gitignore` decides which of its folders are entered
        folders = []
        for folder in level:
            names = _names(worktree / folder)
            for name in _names(clone / folder) - names:
                files.remove(clone / folder / name)
            for path in (folder / name for name in names if str(folder / name) not in submodules):
                source, target = worktree / path, clone / path
                if files.is_folder(source):
                    files.make_folder(clone, str(path))
                    folders.append(path)
                elif source.is_symlink() or source.is_file():
                    if (bytes_left := bytes_left - source.lstat().st_size) < 0:
                        raise HandOverError(f"it adds more than {MAX_BUNDLE_BYTES >> 20} MiB")
                    files.remove(target)
                    shutil.copyfile(source, target, follow_symlinks=False)
                    if not source.is_symlink():
                        target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)
        asked = "".join(f"./{folder}\0" for folder in folders)
        ignored = set(Git(clone).attempt("check-ignore", "-z", "--stdin", stdin=asked).stdout.split("\0"))
        level = [folder for folder in folders if f"./{folder}" not in ignored]
        for folder in set(folders) - set(level):
            files.remove(clone / folder)
    Git(clone)("clean", "--quiet", "--force", "-dX")


def _names(folder: Path) -> set[str]:
    return {name for name in os.listdir(folder) if name.casefold() != ".git"}


def _size(clone: Path) -> int:
    return sum(Path(folder, name).lstat().st_size for folder, _, names in os.walk(clone) for name in names)
