"""Reads a change's diff in bounded memory, however large its files are."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.submodules import GITLINK

_POSITIONS = re.compile(r"^(?:index |@@ ).*\n", re.MULTILINE)


@dataclass(frozen=True)
class Summary:
    """The paths and the amount that a change touches."""

    paths: list[str]
    lines: int
    """How many lines are added and removed, in the files that git diffs."""
    undiffed: list[str]
    """The ids of the new contents of the other files, which are binary or large."""
    undiffed_paths: list[str]
    """The paths of those, in the same order."""
    submodules: list[str]
    """Those of the paths that are, or were, a submodule."""


def summarize(git: Git, *command: str) -> Summary:
    """List what a `diff` or a `log` of commits changes."""
    fields = iter(git(*command, "--raw", "--numstat", "--no-abbrev", "-z").split("\0"))
    paths, blobs, lines, undiffed, undiffed_paths = [], {}, 0, [], []
    submodules: list[str] = []
    for field in (each.lstrip("\n") for each in fields):
        if field.startswith(":"):
            names = [next(fields) for _ in range(2 if field.split()[4][0] in "RC" else 1)]
            paths += names
            submodules += names if GITLINK in field[1:].split()[:2] else []
            old, new = field.split()[2:4]
            blobs[names[-1]] = new if new != old and new.strip("0") else ""
        elif field:
            added, removed, path = field.split("\t", 2)
            path = path or [next(fields), next(fields)][1]  # a rename's two names follow
            if added != "-":
                lines += int(added) + int(removed)
            elif blobs[path]:
                undiffed.append(blobs[path])
                undiffed_paths.append(path)
    return Summary(paths, lines, undiffed, undiffed_paths, submodules)


def changed_lines(git: Git, base: str, commit: str) -> int:
    """Count the lines that a change adds and removes. All lines count of a text file that is too large to diff."""
    summary = summarize(git, "diff", f"{base}...{commit}")
    return summary.lines + sum(_lines_in(git, blob) for blob in summary.undiffed)


def _lines_in(git: Git, blob: str) -> int:
    lines = size = 0
    for block in git.stream("cat-file", "blob", blob):
        if not size and "\0" in block[:8000]:  # git's own test for a binary file
            return 0
        lines, size = lines + block.count("\n"), size + len(block)
    return lines


def patch_id(git: Git, base: str, commit: str) -> str:
    """Return a hash of the lines that a change adds and removes, which a clean rebase leaves the same.

    Unlike `git patch-id`, it counts white space, and not the lines around the change.
    """
    command, digest, pending = ("diff", "--no-renames", f"{base}...{commit}"), hashlib.sha256(), ""
    for block in git.stream(*command, "--unified=0"):
        digest.update(pending.encode(errors="surrogateescape"))
        pending = _POSITIONS.sub("", block)
    digest.update(pending.removesuffix("\n").encode(errors="surrogateescape"))
    digest.update(" ".join(summarize(git, *command).undiffed).encode())
    return digest.hexdigest()


def start_of_diff(git: Git, base: str, commit: str, *options: str, paths: Sequence[str] = ()) -> str:
    """Return the diff's first mebibyte or so, which is more than anyone reads or compares."""
    return next(
        git.stream("--literal-pathspecs", "diff", *options, f"{base}...{commit}", "--", *paths), ""
    ).removesuffix("\n")
