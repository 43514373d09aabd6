"""What the stages need of a forge. Any method may raise `Outage`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from subsched_dagster.core.task import PullRequest, Spec, Task
from subsched_dagster.errors import SubschedError


class Moved(SubschedError):
    """A branch is no longer where the gated commit expects it."""


class Rejected(SubschedError):
    """The forge will not take this task's change, and trying again would not help."""


@dataclass(frozen=True)
class Base:
    name: str
    commit: str


class Forge(Protocol):
    fast_forwards: bool
    """Delivery moves the base itself, so only a commit gated on its very tip can be delivered."""

    @property
    def base_name(self) -> str: ...

    def refresh(self, task: Task) -> Spec: ...

    def fetch_base(self) -> Base: ...

    def fetch_branch(self, task: Task) -> str | None:
        """The tip of the task's branch, where people can push too."""

    def find_pull_request(self, task: Task) -> PullRequest | None:
        """An open one for the task's branch, or a merged one that delivered the task."""

    def deliver(self, task: Task, cancelled: Callable[[], bool]) -> PullRequest | None:
        """Publishes the verified commit. Returns the pull request, if one was opened."""
