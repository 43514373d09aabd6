"""Reads a provider's secret from its dedicated folder, and refuses one that others could read or swap."""

import os
import re
import shlex
import stat
from pathlib import Path

from subsched_dagster.errors import InvalidInput

MAX_BYTES = 64 << 10


def check_folder(folder: Path) -> None:
    """Raise `InvalidInput` unless the folder and its files are the user's own, private, and not links."""
    try:
        _check(folder, stat.S_IFDIR, 0o700)
        for entry in folder.iterdir():
            if not stat.S_ISDIR(entry.lstat().st_mode):
                _check(entry, stat.S_IFREG, 0o600)
    except OSError as error:
        raise InvalidInput(f"cannot read the auth folder {folder}: {error.strerror}") from None


def read_secret(folder: Path, name: str) -> str | None:
    """Return the text of a file in a login folder, or None if there is no such file."""
    check_folder(folder)
    path = folder / name
    if not path.is_file():
        return None
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InvalidInput(f"{path} is larger than a credential may be ({MAX_BYTES >> 10} KiB)")
    return data.decode("utf-8-sig", errors="replace").strip()


def read_password(path: Path, *, as_token: bool = False) -> str:
    """Return the password that a file holds. `as_token` says that it goes into a header as it is."""
    try:
        _check(path.resolve(), stat.S_IFREG, 0o600)
        with path.open("rb") as file:
            password = file.read(MAX_BYTES).decode("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise InvalidInput(f"cannot read the password file {path}: {error.strerror}") from None
    if not re.fullmatch(r"[A-Za-z0-9._~+/=:-]{1,4000}" if as_token else r"[^\x00-\x1f\ufffd]{1,3000}", password):
        raise InvalidInput(f"{path} must hold only the {'token' if as_token else 'password'}, on one line, as UTF-8")
    return password


def _check(path: Path, kind: int, mode: int) -> None:
    status = path.lstat()
    if stat.S_IFMT(status.st_mode) != kind or (kind == stat.S_IFREG and status.st_nlink > 1):
        raise InvalidInput(f"{path} must be a plain {'folder' if kind == stat.S_IFDIR else 'file'}, not a link")
    if status.st_uid != os.getuid():
        raise InvalidInput(f"{path} must belong to you; run: sudo chown $(id -u) {shlex.quote(str(path))}")
    if status.st_mode & 0o077:
        raise InvalidInput(f"others may use {path}; run: chmod {mode:o} {shlex.quote(str(path))}")
