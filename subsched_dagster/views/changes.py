"""Reads a task's change from the bare repository, for a person to look at."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from subsched_dagster.agents.providers import agent_secrets
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.text import legible
from subsched_dagster.workspace.diffs import start_of_diff
from subsched_dagster.workspace.git import Git, GitError
from subsched_dagster.workspace.guards import covers, without_credentials

MAX_FILES = 100
_BLOCK = 1 << 20


@dataclass(frozen=True)
class Size:
    files: int
    added: int
    removed: int


@dataclass(frozen=True)
class Change:
    commit: str
    size: Size
    patch: str
    """The unified diff of the files that are shown, the protected ones first. Hidden characters are spelled out."""
    protected: list[str]
    left_out: list[str]
    """The files that there was no room for."""


def size_of(project: Project, task: Task) -> Size | None:
    with suppress(GitError):  # as for a pull request that was only adopted
        if task.commits.base and (commit := task.commits.verified or task.commits.head):
            return _size(_lines_by_file(project.repository.path, task.commits.base, commit))
    return None


def task_change(project: Project, task: Task, max_lines: int) -> Change | None:
    """Return the task's work. None is shown of work that was refused, as it may hold the operator's own token."""
    commit = task.commits.verified or task.commits.head
    if not (task.commits.base and commit) or (task.hold and task.hold.code is HoldCode.REJECTED):
        return None
    return change_between(project, task.commits.base, commit, max_lines)


def change_between(project: Project, base: str, commit: str, max_lines: int) -> Change | None:
    """Return whole files of a change, as many as fit in `max_lines`. None if the repository lacks the commits."""
    try:
        lines = _lines_by_file(project.repository.path, base, commit)
    except GitError:
        return None
    protected = [path for path in lines if any(covers(each, path) for each in project.settings.protected_paths)]
    shown: list[str] = []
    for path in dict.fromkeys([*protected, *lines]):
        if sum(lines[path]) <= max_lines and len(shown) < MAX_FILES:
            shown.append(path)
            max_lines -= sum(lines[path])
    groups = [tuple(path for path in shown if (path in protected) is first) for first in (True, False)]
    parts = [part for paths in groups if paths for part in _patches(project.repository.path, base, commit, paths)]
    secrets, fitted = agent_secrets(project.settings), {path for paths, _ in parts for path in paths}

    def clean(text: str) -> str:
        return legible(without_credentials(text, secrets))

    left_out = [clean(path) for path in lines if path not in fitted]
    return Change(commit, _size(lines), clean("".join(patch for _, patch in parts)), protected, left_out)


def _size(lines: dict[str, tuple[int, int]]) -> Size:
    return Size(len(lines), sum(added for added, _ in lines.values()), sum(gone for _, gone in lines.values()))


@lru_cache(maxsize=256)
def _lines_by_file(repository: Path, base: str, commit: str) -> dict[str, tuple[int, int]]:
    """Return how many lines are added to and removed from each file. A binary one has none."""
    listing = Git(repository)("diff", "--numstat", "--no-renames", "-z", f"{base}...{commit}")
    rows = (row.split("\t", 2) for row in listing.split("\0") if row)
    return {path: (0, 0) if added == "-" else (int(added), int(removed)) for added, removed, path in rows}


@lru_cache(maxsize=64)
def _patches(repository: Path, base: str, commit: str, paths: Sequence[str]) -> list[tuple[Sequence[str], str]]:
    """Return the diff of these files in parts, each with its files. Very long lines leave room for only some."""
    git, parts, room, pending = Git(repository, {"core.quotePath": "false"}), [], _BLOCK, [paths]
    while pending:
        patch = start_of_diff(git, base, commit, "--no-renames", paths=(some := pending.pop())) + "\n"
        if (size := len(patch.encode(errors="surrogateescape"))) < room:
            parts.append((some, patch))
            room -= size
        elif half := len(some) // 2:
            pending += [some[half:], some[:half]]
    return parts
