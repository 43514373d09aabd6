"""Reads and writes in folders that a sandbox could write: never through a link, and never without a size cap."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO

MAX_READ_BYTES = 64 << 10


def read_text(root: Path, relative: str, limit: int = MAX_READ_BYTES) -> str | None:
    """Return the first `limit` bytes of a plain file as text, or None if the path is missing or anything else."""
    content = read_bytes(root, relative, limit)
    return None if content is None else content.decode("utf-8-sig", errors="replace")


def read_bytes(root: Path, relative: str, limit: int) -> bytes | None:
    with suppress(OSError), opened(root, relative) as file:
        return file.read(limit) if file else None
    return None


@contextmanager
def opened(root: Path, relative: str) -> Iterator[BinaryIO | None]:
    """Open a plain file for reading, or give None if the path is missing or anything else."""
    path, file = PurePosixPath(relative), None
    with ExitStack() as stack:
        with suppress(OSError), _open_folder(root, path.parent, create=False) as folder:
            descriptor = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            stack.callback(os.close, descriptor)
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                file = stack.enter_context(open(descriptor, "rb", buffering=0, closefd=False))
        yield file


def write_text(root: Path, relative: str, text: str) -> None:
    write_bytes(root, relative, text.encode(errors="replace"))


def write_bytes(root: Path, relative: str, content: bytes) -> None:
    """Write a file, replacing whatever is at its path. No sandbox may be running in `root`."""
    path = PurePosixPath(relative)
    with _open_folder(root, path.parent, create=True) as folder:
        remove(root / path)
        descriptor = os.open(path.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=folder)
        with open(descriptor, "wb") as file:
            file.write(content)


def overwrite(root: Path, relative: str, content: bytes) -> None:
    """Replace a plain file in folders that exist, and else do nothing. A sandbox may be running in `root`."""
    path = PurePosixPath(relative)
    with suppress(OSError), _open_folder(root, path.parent, create=False) as folder:
        draft = f"{path.name}.{secrets.token_hex(8)}"
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=folder), "wb") as file:
            file.write(content)
        os.rename(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)


def make_folder(root: Path, relative: str) -> None:
    with _open_folder(root, PurePosixPath(relative), create=True):
        pass


def remove(path: Path) -> None:
    """Delete a file or a folder if it exists, even one that the sandbox made unreadable or unwritable."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    pending = [path]
    while pending:
        (folder := pending.pop()).chmod(0o700)
        with os.scandir(folder) as entries:
            pending += [Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)]
    shutil.rmtree(path)


def remove_git_locks(root: Path) -> None:
    """Delete the locks of a killed git, which would stop every later one. No sandbox may be running in `root`."""
    if is_folder(root / ".git"):
        for folder, folders, names in os.walk(root / ".git"):
            folders[:] = [name for name in folders if name != "objects"]
            for name in names:
                if name.endswith(".lock"):
                    with suppress(OSError):
                        os.unlink(Path(folder, name))


def is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


@contextmanager
def _open_folder(root: Path, relative: PurePosixPath, *, create: bool) -> Iterator[int]:
    """Open a folder under `root` one level at a time, so that no link is followed, and yield its descriptor."""
    with ExitStack() as stack:
        descriptor, path = None, Path()
        for part in (str(root), *relative.parts):
            path /= part
            if create and is_folder(path):
                path.chmod(0o755)
            elif create:
                path.unlink(missing_ok=True)
                path.mkdir()
            descriptor = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
            stack.callback(os.close, descriptor)
        assert descriptor is not None
        yield descriptor
