"""Finds the home: the user's one folder for the store, the Dagster instance, repositories and workspaces."""

import hashlib
import os
import shlex
import stat
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import platformdirs

from subsched_dagster.errors import SubschedError

HOME_VARIABLE = "SUBSCHED_HOME"
DATABASE_VARIABLE = "SUBSCHED_DATABASE_URL"
WORKER_VARIABLE = "SUBSCHED_IN_WORKER"
"""Set in a run worker's container, where the home's folder is only the engine's mount point for parts of it."""


@dataclass(frozen=True)
class Home:
    path: Path
    database_url: str | None = field(default=None, repr=False)
    """With none, the store and Dagster's storage are SQLite files."""

    @classmethod
    def named(cls) -> Self:
        """Return the home that the environment names, without making its folder."""
        path = Path(os.environ.get(HOME_VARIABLE) or platformdirs.user_state_path("subsched"))
        return cls(path.expanduser().resolve(), os.environ.get(DATABASE_VARIABLE, "").strip() or None)

    @classmethod
    def locate(cls) -> Self:
        """Return the home that the environment names, with its folder made and private."""
        named = cls.named()
        return replace(cls.at(named.path), database_url=named.database_url)

    @classmethod
    def at(cls, path: Path) -> Self:
        """Return the home in this folder, which is made if it is missing, and closed to other users."""
        path = path.expanduser().resolve()
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SubschedError(f"cannot use {path} as {HOME_VARIABLE}: {error.strerror}") from None
        home = cls(path)
        if home.exposed and WORKER_VARIABLE not in os.environ:
            home._make_private()
        return home

    @property
    def exposed(self) -> bool:
        """Whether other users have any access. They could read the work and the logs, and reach the code servers."""
        try:
            return bool(self.path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO))
        except OSError:
            return False

    def _make_private(self) -> None:
        """Close the folder to other users, or refuse it if that cannot or must not be done."""
        found = self.path.stat()
        # A folder such as /tmp is meant to be shared, so even root leaves it as it is. A new tmpfs has that mode too.
        dedicated = self.path.name not in ("tmp", "shm") and (
            self.store.parent.exists() or not any(self.path.glob("*"))
        )
        if found.st_uid == os.geteuid() and (dedicated or not found.st_mode & stat.S_ISVTX):
            with suppress(OSError):
                self.path.chmod(0o700)
        if self.exposed:  # some file systems accept a mode and keep none
            raise SubschedError(
                f"cannot use {self.path} as {HOME_VARIABLE}: other users have access to it, and it cannot be made "
                f"private. Name a folder of your own, or have its owner run: chmod 700 {shlex.quote(str(self.path))}"
            )

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables with which another process finds this home."""
        return {HOME_VARIABLE: str(self.path), DATABASE_VARIABLE: self.database_url or ""}

    @property
    def scope(self) -> str:
        """A short id that tells this home's containers from another's on the same engine."""
        return hashlib.sha256(bytes(self.path)).hexdigest()[:12]

    @property
    def store(self) -> Path:
        return self.path / "store" / "subsched.db"

    @property
    def postgres_mark(self) -> Path:
        """The file that says that the store is in PostgreSQL, and where."""
        return self.store.with_name("postgresql")

    @property
    def backups(self) -> Path:
        return self.path / "backups"

    @property
    def dagster(self) -> Path:
        return self.path / "dagster"

    @property
    def daemon(self) -> Path:
        """The daemon's working directory, with its locks and log. No repository's `.env` can be loaded from here."""
        return self.path / "daemon"

    @property
    def daemon_lock(self) -> Path:
        return self.daemon / "daemon.lock"

    @property
    def users_lock(self) -> Path:
        """The lock that each command shares for as long as it needs the daemon."""
        return self.daemon / "users.lock"

    def lock(self, name: str) -> Path:
        """Return the path of a named lock. It is beside the store, where every run worker sees the same file."""
        return self.store.parent / "locks" / f"{name}.lock"

    def kept_status(self, project: str) -> Path:
        """Return the file that holds a project's last `status` report."""
        return self.store.with_name(f"status-{project}.json")

    def kept_settings(self, project: str) -> Path:
        """Return the file that holds a project's last good settings."""
        return self.project(project) / "kept-settings.json"

    def project(self, name: str) -> Path:
        """Return the folder for a project's bare repository, workspaces and logs."""
        return self.path / "projects" / name
