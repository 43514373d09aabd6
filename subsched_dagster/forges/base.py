"""What the stages need of a forge. Any method may raise `Outage`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from subsched_dagster.core.spec import Spec
from subsched_dagster.core.task import PullRequest, Task
from subsched_dagster.errors import SubschedError


class Moved(SubschedError):
    """A branch is no longer where the gated commit expects it."""


class ForeignCommit(SubschedError):
    """Going on would mean rewriting or erasing what a person has put on a branch."""


class NotFound(SubschedError):
    pass


class Rejected(SubschedError):
    """The forge will not take this task's change, and trying again would not help."""


@dataclass(frozen=True)
class Base:
    name: str
    commit: str
    stack: Mapping[str, str] = field(default_factory=dict)
    """The open pull requests that it consists of, by task."""
    is_ours: bool = False
    """A merge of several of them, which has to be pushed as a branch of its own."""


class Forge(Protocol):
    fast_forwards: bool
    """Delivery moves the base itself, so only a commit gated on its very tip can be delivered."""

    def refresh(self, task: Task) -> Spec: ...

    def fetch_base(self) -> Base: ...

    def fetch_branch(self, task: Task) -> str | None:
        """The tip of the task's branch, where people can push too."""

    def find_pull_request(self, task: Task) -> PullRequest | None:
        """An open one for the task's branch, or a merged one that delivered the task."""

    def push(self, task: Task, base: Base) -> None:
        """Publish the verified commit. Raises `Moved` or `Rejected`."""
