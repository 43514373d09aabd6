"""Finds the files that a command used, from the output of `strace -f -y`.

That output is untrusted, because the traced command could have written any of it.
"""

import posixpath
import re
from collections import deque
from collections.abc import Set
from dataclasses import dataclass

SEEN, MISSED = 1.0, 0.5  # the confidence for a file that was used, and for one that was looked for in vain
MAX_BYTES, MAX_LINE = 256 << 20, 40_000

_OPENS = ("open", "openat", "openat2", "creat")
_RENAMES = ("rename", "renameat", "renameat2")
_LINKS = ("link", "linkat", "symlink", "symlinkat")
_CHANGES = ("unlink", "unlinkat", "truncate", "chmod", "fchmodat")
_FORKS = ("clone", "clone3", "fork", "vfork")
CALLS = (*_OPENS, *_RENAMES, *_LINKS, *_CHANGES, *_FORKS, "execve", "chdir", "fchdir")

_LINE = re.compile(r"(\d{1,10}) +(?:<\.\.\. \w+ resumed>)?(.*)")
_CALL = re.compile(r"(\w++)\((.*)\) ++= (-1 \w+|\d{1,10})(?:<([^>]*+)>)?[^\"]*+")
_END = re.compile(r"\+\+\+ (exited with \d{1,3}|killed by \w{1,20})")
_PATH = re.compile(r'(?:<([^<>]*+)>, )?"((?:[^"\\]|\\.)*+)"')
_ESCAPE = re.compile(r"\\([0-3]?[0-7]{1,2}|.)")
_COMPILED = re.compile(r"__pycache__/([^/.]+)\.[^/]+\.pyc$")
_UNFINISHED = " <unfinished ...>"


@dataclass
class _Folder:
    """A working directory, which threads share."""

    path: str


class Trace:
    """Collects the files that a traced command reads and writes.

    Feed it line by line. The first line must be the checkout's path, as the command sees it.
    """

    def __init__(self) -> None:
        self.ending: str | None = None
        """How the first process ended."""
        self.overflowed = False
        self._root, self._leader, self._bytes = "", "", 0
        self._folders: dict[str, _Folder] = {}
        self._begun: dict[str, str] = {}
        self._early: dict[str, list[str]] = {}
        self._read: set[str] = set()
        self._missed: set[str] = set()
        self._written: set[str] = set()
        self._replaced: set[str] = set()

    def feed(self, line: str) -> None:
        self._bytes += len(line) + 50  # short lines cost memory too
        self.overflowed = self._bytes > MAX_BYTES
        if not self._root:
            self._root = line
        elif not self.overflowed and len(line) <= MAX_LINE and (found := _LINE.fullmatch(line)):
            pid, text = found[1], self._begun.pop(found[1], "") + found[2]
            if not self._leader:
                self._leader, self._folders[pid] = pid, _Folder(self._root)
            if not text.endswith(_UNFINISHED):
                self._in_order(pid, text)
            elif len(text) <= MAX_LINE:
                self._begun[pid] = text.removesuffix(_UNFINISHED)

    def access(self, before: Set[str], after: Set[str]) -> tuple[dict[str, float], dict[str, float]]:
        """Return the paths that were read, and those that were written, each with a confidence.

        `before` and `after` are the checkout's files around the run. They tell real files from folders and temporary
        files.
        """
        # A renamed folder takes its files with it.
        writes = {path for path in before ^ after if self._within(path, self._written)}
        writes |= self._written & (before | after)
        moved = self._read & self._written
        reads = (self._read & before) | {path for path in before - after if self._within(path, moved)}
        missed = self._missed - before - after - self._written
        tried = dict.fromkeys(sorted(missed), MISSED)
        return tried | dict.fromkeys(sorted(reads), SEEN), dict.fromkeys(sorted(writes), SEEN)

    @staticmethod
    def _within(path: str, folders: Set[str]) -> bool:
        while path := path.rpartition("/")[0]:
            if path in folders:
                return True
        return False

    def _in_order(self, pid: str, text: str) -> None:
        """Handle a line, or keep it until its process's working directory is known.

        A child's first calls may be printed before the fork that says whose directory it inherits.
        """
        pending = deque([(pid, text)])
        while pending:
            pid, text = pending.popleft()
            if not (folder := self._folders.get(pid)):
                self._early.setdefault(pid, []).append(text)
            elif ended := _END.match(text):
                del self._folders[pid]
                self.ending = ended[1] if pid == self._leader else self.ending
            elif not (call := _CALL.fullmatch(text)):
                continue
            elif call[1] in _FORKS:
                self._folders[call[3]] = folder if "CLONE_FS" in call[2] else _Folder(folder.path)
                pending += [(call[3], early) for early in self._early.pop(call[3], [])]
            else:
                self._call(folder, call[1], call[2], call[3], _unescaped(call[4] or ""))

    def _call(self, folder: _Folder, name: str, arguments: str, result: str, opened: str) -> None:
        """Record the paths that one system call reads, writes or fails to find."""
        if here := re.match(r"AT_FDCWD<([^>]*+)>", arguments):  # it has links resolved, unlike a chdir's argument
            folder.path = _unescaped(here[1])
        failed, flags = result.startswith("-"), arguments.rpartition('"')[2]
        if name == "fchdir" and not failed:
            folder.path = _unescaped(arguments.partition("<")[2].removesuffix(">"))
        paths = [
            posixpath.normpath(posixpath.join(_unescaped(start) or folder.path, _unescaped(path)))
            for start, path in _PATH.findall(arguments)[:2]
        ]
        if not paths or "O_DIRECTORY" in flags or "O_PATH" in flags or "AT_REMOVEDIR" in flags:
            return
        reads = name in ("execve", "link", "linkat", *_RENAMES) or "O_RDONLY" in flags or "O_RDWR" in flags
        if failed:
            if reads and result == "-1 ENOENT" and "O_CREAT" not in flags:
                self._note(self._missed, paths[0])
            return
        if name == "chdir":
            folder.path = paths[0][:MAX_LINE]
        if name == "creat" or "O_TRUNC" in flags or "O_EXCL" in flags:
            self._note(self._replaced, opened or paths[0])
        if reads:
            # Python opens only the compiled copy of a module that was imported before.
            for path in (_COMPILED.sub(r"\1.py", paths[0]), opened):
                if self._inside(path) not in self._replaced:
                    self._note(self._read, path)
        if name in ("creat", *_CHANGES, *_RENAMES) or "O_WRONLY" in flags or "O_RDWR" in flags:
            self._note(self._written, opened or paths[0])
        if name in _RENAMES or name in _LINKS:
            self._note(self._written, paths[-1])
            self._note(self._replaced, paths[-1])

    def _inside(self, path: str) -> str:
        """Return a path relative to the checkout, or "" if it is outside."""
        return path[len(self._root) + 1 :] if path.startswith(f"{self._root}/") else ""

    def _note(self, paths: set[str], path: str) -> None:
        if (inside := self._inside(path)) and len(inside) < 4096 and inside.isprintable():
            self._bytes += len(inside)
            paths.add(inside)


def _unescaped(text: str) -> str:
    """Decode the backslash escapes in a path that strace printed."""
    if "\\" not in text:
        return text

    def character(found: re.Match[str]) -> str:
        code = found[1]
        return chr(int(code, 8)) if code[0] in "01234567" else code if code in '\\"' else "\n"  # some control character

    return _ESCAPE.sub(character, text).encode("latin-1", "replace").decode(errors="surrogateescape")
