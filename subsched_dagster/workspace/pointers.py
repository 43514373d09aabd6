"""Finds the Git LFS pointers in commits."""

import re
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from subsched_dagster.workspace.git import Git

MAX_POINTER_BYTES = 1024
_POINTER = re.compile(r"version https://\S+/spec/v1\r?\noid sha256:([0-9a-f]{64})\r?\nsize (\d{1,18})\s*")


class Pointer(NamedTuple):
    oid: str
    size: int

    @property
    def place(self) -> str:
        """Where a git directory keeps the content."""
        return f"lfs/objects/{self.oid[:2]}/{self.oid[2:4]}/{self.oid}"


def uses_lfs(git: Git, commit: str) -> bool:
    search = ("grep", "-qE", "^[^#].*[[:space:]]filter=lfs", commit, "--", ":(glob)**/.gitattributes")
    return git.attempt(*search).returncode == 0


def pointers_in(git: Git, commit: str) -> dict[str, Pointer]:
    """Return a commit's Git LFS files, by path."""
    with tempfile.TemporaryDirectory() as folder:
        index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        git("read-tree", commit, env=index)
        entries = (entry.partition("\t") for entry in git("ls-files", "--stage", "-z", env=index).split("\0"))
        blobs = {path: facts.split()[1] for facts, _, path in entries if facts.startswith("100")}
        asked = "".join(f"{path}\0" for path in blobs)
        answers = git("check-attr", "--cached", "-z", "--stdin", "filter", stdin=asked, env=index).split("\0")
    paths = [path for path, value in zip(answers[::3], answers[2::3], strict=False) if value == "lfs"]
    found = _read(git, {blobs[path] for path in paths})
    return {path: found[blobs[path]] for path in paths if blobs[path] in found}


def pointers_added(git: Git, *revisions: str) -> list[tuple[str, Pointer]]:
    """Return each pointer that one of these commits writes, with its path. A later commit may remove it again."""
    fields = git("log", "--format=", "--raw", "--no-abbrev", "--no-renames", "-z", *revisions).split("\0")
    changes = ((facts.split(), path) for facts, path in zip(fields[::2], fields[1::2], strict=False))
    written = [(path, facts[3]) for facts, path in changes if facts[1].startswith("100")]
    found = _read(git, {blob for _, blob in written})
    return [(path, found[blob]) for path, blob in written if blob in found]


def _read(git: Git, blobs: Collection[str]) -> dict[str, Pointer]:
    """Return those of the blobs that are pointers."""
    sizes = git("cat-file", "--batch-check=%(objectsize)", stdin="".join(f"{blob}\n" for blob in blobs)).split()
    small = {blob: int(size) for blob, size in zip(blobs, sizes, strict=True) if int(size) < MAX_POINTER_BYTES}
    content = git("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in small)).encode(errors="surrogateescape")
    found, start = {}, 0
    for blob, size in small.items():
        start = content.index(b"\n", start) + 1
        if match := _POINTER.fullmatch(content[start : start + size].decode(errors="replace")):
            found[blob] = Pointer(match[1], int(match[2]))
        start += size + 1
    return found
