"""Keeps a task's next attempt safe from a node that was cut off, and that may go on writing.

A pod's mount follows a folder when that is renamed. So the folder is moved out of the way, with its writers, and a
copy takes its place. A mark in the folder says that only the run which has the task's claim can write to it.
"""

import errno
import os
import secrets
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from subsched_dagster.config.verification import Service
from subsched_dagster.sandbox.base import Command, Exit, Listener, Sandbox, SandboxLost
from subsched_dagster.sandbox.kubernetes.cluster import CLUSTER
from subsched_dagster.workspace import files

MAX_DEPTH = 150


@dataclass(frozen=True)
class Fence:
    folder: Path
    """One of a project's `workspaces/*`, with all of a task's clones and caches."""

    @property
    def stands(self) -> bool:
        return (self.folder / "fence").exists()

    def breach(self) -> None:
        """Note that something may be writing to the folder. No command runs in it from now on."""
        (self.folder / "fence").unlink(missing_ok=True)

    def mend(self) -> None:
        """Make the folder safe for a run that is about to mount it, and keep the work so far. A kill loses nothing."""
        if self.stands:
            return
        aside = self.folder.parent.with_name("fenced")
        draft = Fence(aside / f"{self.folder.name}.copy")
        for each in (aside, self.folder.parent):
            each.mkdir(parents=True, exist_ok=True)
        with FileLock(aside.with_suffix(".lock")):
            if self.stands:  # another launch has mended it meanwhile
                return
            if self.folder.exists() or not draft.stands:
                files.remove(draft.folder)
                draft.folder.mkdir()
                if self.folder.exists():
                    with _held(os.open(self.folder, os.O_RDONLY)) as source:
                        _copy_into(source, draft.folder, 0)
                (draft.folder / "fence").touch()
                with suppress(FileNotFoundError):
                    self.folder.rename(aside / f"{self.folder.name}.{secrets.token_hex(4)}.old")
            draft.folder.rename(self.folder)


def sweep(project_folder: Path) -> None:
    """Delete the folders that copies have replaced. One that is still being written goes next time."""
    for old in project_folder.glob("fenced/*.old"):
        with suppress(OSError, RecursionError):
            files.remove(old)


@dataclass(frozen=True)
class FencedSandbox:
    """A sandbox that writes only where the fence stands, and breaches it when it may have been left running."""

    sandbox: Sandbox
    workspaces: Path
    written: set[Fence] = field(default_factory=set)
    """Where its commands have run. Services and their sandbox end only after the last of those."""

    @contextmanager
    def serving(self, services: Mapping[str, Service], owner: str, listener: Listener) -> Iterator[Sandbox]:
        own = replace(self, written=set())
        with own._minding(), self.sandbox.serving(services, owner, listener) as beside:
            yield replace(own, sandbox=beside)

    def run(self, command: Command, listener: Listener) -> Exit:
        own = replace(self, written=set())
        if command.workspace.is_relative_to(self.workspaces):
            fence = Fence(self.workspaces / command.workspace.relative_to(self.workspaces).parts[0])
            if not fence.stands:
                raise SandboxLost(CLUSTER, "An earlier sandbox may still be writing to the workspace")
            self.written.add(fence)
            own.written.add(fence)
        with own._minding():
            return self.sandbox.run(command, listener)

    @contextmanager
    def _minding(self) -> Iterator[None]:
        try:
            yield
        except SandboxLost:
            for fence in self.written:
                fence.breach()
            raise


@contextmanager
def _held(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _copy_into(folder: int, target: Path, depth: int) -> None:
    """Copy an open folder that a sandbox may be changing. No link is followed, even one that is swapped in."""
    # git writes an object before the ref or the index that names it, so objects that are copied last are complete.
    names = sorted(os.listdir(folder), key=lambda name: name == "objects")
    for name in (name for name in names if depth or name != "caches"):
        with suppress(FileNotFoundError), _held(os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)) as entry:
            found, itself = os.fstat(entry), f"/proc/self/fd/{entry}"
            if stat.S_ISLNK(found.st_mode):
                (target / name).symlink_to(os.readlink("", dir_fd=entry))
            elif stat.S_ISDIR(found.st_mode) and depth < MAX_DEPTH:
                os.chmod(itself, 0o700 | stat.S_IMODE(found.st_mode))
                (target / name).mkdir(0o700 | stat.S_IMODE(found.st_mode))
                with _held(os.open(itself, os.O_RDONLY)) as inner:
                    _copy_into(inner, target / name, depth + 1)
            elif stat.S_ISREG(found.st_mode):
                _copy_file(itself, found, target / name)


def _copy_file(source: str, found: os.stat_result, target: Path) -> None:
    if not found.st_mode & stat.S_IRUSR:
        os.chmod(source, stat.S_IMODE(found.st_mode) | stat.S_IRUSR)
    with open(source, "rb", buffering=0) as old, target.open("wb") as new:
        new.truncate(found.st_size)  # no more, as it may be growing
        while (at := _next_data(old.fileno(), old.tell())) is not None and at < found.st_size:
            new.seek(old.seek(at))
            new.write(old.read(min(found.st_size - at, 1 << 20)))
    target.chmod(found.st_mode & 0o777)
    os.utime(target, ns=(found.st_atime_ns, found.st_mtime_ns))


def _next_data(file: int, start: int) -> int | None:
    """Return where a file next has data. Its holes are left out, since one file of holes could fill the volume."""
    try:
        return os.lseek(file, start, os.SEEK_DATA)
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        return None
