"""What ties a project to the operator's checkout and to a repository on the forge."""

from pathlib import Path

from subsched_dagster.config.settings import FILE_NAME
from subsched_dagster.lifecycle.record import Record


class Identity(Record):
    """Who makes the commits, and how, as the operator's git config says."""

    name: str = "subsched"
    email: str = "subsched@localhost"
    signs_off: bool = False
    signing: dict[str, str] | None = None
    """If commits are signed: the git settings that name the key and the program. Never the key itself."""


class Checkout(Record):
    """The part of a project that no pass or tick changes, so a copy of it does not go stale."""

    name: str
    root: Path
    git_dir: Path
    settings_path: Path | None = None
    """With none, `subsched.yaml` in the root."""
    repo: str | None = None
    """Given by `--repo`; wins over the settings."""
    issues_from: str | None = None
    """The repository that the stored issue numbers belong to."""
    issues_api: str | None = None
    """And its server, so that losing the settings file never sends the token to another."""
    home_id: str | None = None
    """Of the home that has its commits and workspaces."""
    identity: Identity = Identity()

    @property
    def settings_file(self) -> Path:
        return self.settings_path or self.root / FILE_NAME

    @property
    def worktrees(self) -> Path:
        """The folder in which `subsched checkout` puts its copies, and in which agent-scheduler worked."""
        return self.root / ".ai" / "worktrees"
