"""The protocol for merging through a forge. Nothing here pushes to the base, or gets round its protection."""

from typing import Literal, NamedTuple, Protocol

from subsched_dagster.config.merge import Method
from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle.pull_request import PullRequest

Way = Method | Literal["queue"]


class NotYet(SubschedError):
    """The forge is still working out whether it can merge."""


class Behind(SubschedError):
    """The base's protection takes only a branch that has the base's tip."""


class MergeBox(NamedTuple):
    """What the forge shows beside a pull request's merge button."""

    pr: PullRequest
    is_draft: bool
    blocked: str = ""
    """What the base's protection has against it."""
    is_enqueued: bool = False


class Merger(Protocol):
    def way(self, pr: PullRequest, base: str, wanted: Method | None) -> Way:
        """Return how pull requests get into `base`. Raises `Rejected` if the repository does not allow `wanted`."""

    def box(self, known: PullRequest, approvals: int) -> MergeBox:
        """Read a pull request again. `approvals` is how many writers approve it."""

    def merge(self, pr: PullRequest, way: Way) -> None:
        """Merge or enqueue that very head. Raises `NotYet`, `Behind`, `BranchMoved` or `Rejected`."""

    def dequeue(self, pr: PullRequest) -> None:
        """Take a pull request out of the merge queue, if it is in one."""

    def aim(self, pr: PullRequest, base: str) -> None:
        """Change the branch that a pull request goes into."""

    def close_issue(self, key: str) -> None:
        """Close an issue as completed, unless it is closed."""
