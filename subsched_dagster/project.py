"""One project's settings, and the parts that work for it. It is passed in, and never global."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from subsched_dagster.config.settings import Settings, load_settings
from subsched_dagster.errors import InvalidInput
from subsched_dagster.forges import registry
from subsched_dagster.forges.base import Destination, Forge
from subsched_dagster.forges.local import IntegrationBranch
from subsched_dagster.home import Home
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.sandbox.base import Sandbox
from subsched_dagster.sandbox.host import HostSandbox
from subsched_dagster.sandbox.kubernetes.cluster import Cluster, in_a_job
from subsched_dagster.scheduling.checkout import Checkout
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.store.database import Store
from subsched_dagster.workspace.clone import Workspace
from subsched_dagster.workspace.fencing import Fence, FencedSandbox
from subsched_dagster.workspace.minding import MindedSandbox
from subsched_dagster.workspace.repository import Repository
from subsched_dagster.workspace.sealing import Seal, seal_of

TRAIN = "-train"
"""The name of the train's folder among the workspaces. No task has such a key."""


@dataclass(frozen=True)
class Project:
    """Holds nothing that work changes: `situation` and `task` read that from the store each time."""

    home: Home
    store: Store
    checkout: Checkout

    @classmethod
    def named(cls, home: Home, name: str, store: Store | None = None) -> Self:
        store = store or Store(home)
        with store.read() as ledger:
            return cls(home, store, ledger.project(name))

    @property
    def name(self) -> str:
        return self.checkout.name

    @property
    def folder(self) -> Path:
        return self.home.project(self.name)

    @cached_property
    def settings(self) -> Settings:
        return settings_of(self.checkout)

    @property
    def repo_slug(self) -> str | None:
        """Its repository on the forge, as `owner/name`. A project that only runs manifests has none."""
        return registry.repo_of(self.checkout, self.settings)

    def situation(self, *, whole: bool = True) -> Situation:
        """Read the queue. Unless `whole`, the finished tasks that bear on no other are left out."""
        with self.store.read() as ledger:
            return (ledger.situation if whole else ledger.working_situation)(self.name, self.settings)

    def task(self, key: str) -> Task:
        with self.store.read() as ledger:
            return ledger.task(self.name, key)

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.folder / "repo.git", self.checkout.identity)

    @property
    def seal(self) -> Seal:
        return seal_of(self.repository, self.settings)

    def workspace(self, key: str, slot: int | None = None) -> Workspace:
        """Return the clone in which a task is worked on, or one slot of its competition."""
        return Workspace(self.folder / "workspaces" / key / (f"slot-{slot}" if slot else "1"), self.repository)

    def fence(self, key: str) -> Fence:
        """Return what guards a task's folder in a cluster, or with `TRAIN` the train's."""
        return Fence(self.folder / "workspaces" / key)

    @cached_property
    def sandbox(self) -> Sandbox:
        sandbox = sandbox_for(self.repository, self.settings, self.home)
        return FencedSandbox(sandbox, self.folder / "workspaces") if in_a_job() else sandbox

    @cached_property
    def forge(self) -> Forge:
        return registry.connect(self.checkout, self.settings, self.store, self.repository)


def sandbox_for(repository: Repository, settings: Settings, home: Home) -> Sandbox:
    """Return the sandbox in which clones of the repository work."""
    shared, backend = repository.shared, settings.isolation.backend
    if backend == "disabled":
        raise InvalidInput("isolation.backend is disabled; set it up with `subsched isolation setup`")
    sandbox: Sandbox = HostSandbox()
    readable = [shared.path] if shared.is_mountable else []
    if backend == "container":
        from subsched_dagster.sandbox.container import ContainerSandbox  # `status` loads no network client

        sandbox = ContainerSandbox(settings.isolation, home, readable)
    elif backend == "kubernetes":
        Cluster.here()  # elsewhere, the client may not even be installed
        from subsched_dagster.sandbox.kubernetes.sandbox import PodSandbox

        sandbox = PodSandbox(settings.isolation, readable)
    return MindedSandbox(sandbox, shared, settings.execution.max_workspace_size)


def destination_of(project: Project, task: Task) -> Destination:
    """Return where a task's work is delivered: the code host for an issue, and else a branch of the checkout."""
    return project.forge.host if task.is_issue else IntegrationBranch(project.checkout, project.repository)


def settings_of(checkout: Checkout) -> Settings:
    """Load a project's settings. They come from the operator's checkout, and never from a workspace."""
    path = checkout.settings_file
    # A run worker has only the settings file, which may lie outside the checkout. Unlike `Path`'s, these never raise.
    if not os.path.exists(path) and not os.path.isdir(checkout.root):
        raise InvalidInput(f"the checkout {checkout.root} has been moved or deleted; see `subsched projects`")
    try:
        return load_settings(path) if checkout.settings_path or path.exists() else Settings()
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
