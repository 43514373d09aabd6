"""One project's settings, store, forges, sandbox and paths. Passed in, never global."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from subsched_dagster.config.schedule import Schedule
from subsched_dagster.config.settings import Settings, load_settings
from subsched_dagster.core.board import Board
from subsched_dagster.core.project_state import ProjectState
from subsched_dagster.core.task import Task
from subsched_dagster.errors import InvalidInput, Outage
from subsched_dagster.forges.base import Forge
from subsched_dagster.forges.local import LocalForge, refuse_shallow
from subsched_dagster.home import Home
from subsched_dagster.sandbox.base import Sandbox
from subsched_dagster.sandbox.host import HostSandbox
from subsched_dagster.store.database import Store
from subsched_dagster.store.ledger import Ledger
from subsched_dagster.workspace.clone import Workspace
from subsched_dagster.workspace.repository import Repository

if TYPE_CHECKING:
    from subsched_dagster.forges.github.forge import GitHubForge


def settings_of(state: ProjectState) -> Settings:
    """Always from the operator's checkout, never from a workspace."""
    path = state.settings_file
    # A run worker has only the settings file, which may lie outside the checkout. Unlike `Path`'s, these never raise.
    if not os.path.exists(path) and not os.path.isdir(state.root):
        raise InvalidInput(f"the checkout {state.root} has been moved or deleted; see `subsched projects`")
    try:
        return load_settings(path) if state.settings_path or path.exists() else Settings()
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None


def shape_of(state: ProjectState) -> tuple[Schedule | None, tuple[str, ...]]:
    """What its Dagster definitions depend on. Bad settings in one project must not break those of the others."""
    try:
        settings = settings_of(state)
    except InvalidInput:
        return None, ()
    return settings.schedule, settings.verification.commands


@dataclass(frozen=True)
class Project:
    home: Home
    store: Store
    state: ProjectState
    """As it was when the project was opened; `board` has it fresh."""

    @classmethod
    def named(cls, home: Home, name: str, store: Store | None = None) -> Self:
        store = store or Store(home)
        with store.read() as ledger:
            return cls(home, store, ledger.project(name))

    @property
    def name(self) -> str:
        return self.state.name

    @property
    def folder(self) -> Path:
        return self.home.project(self.name)

    @cached_property
    def settings(self) -> Settings:
        return settings_of(self.state)

    @property
    def repo_slug(self) -> str | None:
        return self.state.repo or self.settings.github.repo or self.state.issues_from

    def check_repo(self) -> None:
        """A key is a bare issue number, so it means something in one repository only."""
        known, slug = self.state.issues_from, self.repo_slug
        if known and slug and known.casefold() != slug.casefold():
            raise InvalidInput(f"this checkout's queue holds issues of {known}; use another checkout for {slug}")
        if self.state.issues_api not in (None, self.settings.github.api_url):
            raise InvalidInput(
                f"this checkout's queue holds issues from {self.state.issues_api}; set github.api_url to it"
            )

    def check_home(self) -> None:
        if not self.store.is_at_home(self.state):
            raise InvalidInput(
                f"another home has the commits and workspaces of {self.name}; use that SUBSCHED_HOME, "
                f"or start afresh here with `subsched projects forget {self.name}`"
            )

    def read(self) -> AbstractContextManager[Ledger]:
        return self.store.read()

    def write(self) -> AbstractContextManager[Ledger]:
        return self.store.write()

    def board(self) -> Board:
        with self.read() as ledger:
            return ledger.board(self.name, self.settings)

    def task(self, key: str) -> Task:
        with self.read() as ledger:
            return ledger.task(self.name, key)

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.folder / "repo.git", self.state.identity)

    def fetch_from_checkout(self, commit: str) -> str:
        refuse_shallow(self.state.root)
        return self.repository.fetch(str(self.state.git_dir), commit, "refs/bases/checkout")

    def workspace(self, key: str, slot: int | None = None) -> Workspace:
        """A competition's slots have their own, and the winner's commit goes on in the task's."""
        return Workspace(self.folder / "workspaces" / key / (f"slot-{slot}" if slot else "1"), self.repository)

    def caches(self, key: str) -> Path:
        return self.folder / "workspaces" / key / "caches"

    def owner(self, key: str) -> str:
        return f"{self.name}/{key}"

    @cached_property
    def sandbox(self) -> Sandbox:
        match self.settings.isolation.backend:
            case "host":
                return HostSandbox()
            case "container":
                from subsched_dagster.sandbox.container import ContainerSandbox  # `status` loads no network client

                return ContainerSandbox(self.settings.isolation, self.home)
            case "disabled":
                raise InvalidInput("isolation.backend is disabled; set it up with `subsched isolation setup`")

    @cached_property
    def github(self) -> "GitHubForge":
        from subsched_dagster.forges.github.forge import GitHubForge  # githubkit takes a second to import

        if not (slug := self.repo_slug):
            raise Outage("github", "no repository is named; set github.repo, or pass --repo owner/name", lasting=True)
        self.check_repo()
        return GitHubForge(slug, self.settings, self.store, self.repository)

    def forge(self, task: Task) -> Forge:
        return self.github if task.is_issue else LocalForge(self.state.git_dir, self.repository)

    def suffer(self, outage: Outage, *, polling: bool = False) -> None:
        with self.write() as ledger:
            state = ledger.project(self.name)
            if not (known := state.downtimes.get(outage.service)) or known.reason != str(outage):
                ledger.record(self.name, "outage", f"waiting: {outage}")
            ledger.put_project(state.suffering(outage, ledger.now, polling=polling))

    def recover(self, *, polling: bool = False) -> None:
        """After something has worked: the next outage backs off from the start."""
        with self.write() as ledger:
            state = ledger.project(self.name)
            if state.downtimes:
                ledger.put_project(state.forgetting(lambda down: down.until <= ledger.now and down.polling >= polling))
