"""The protocols of a forge: its issue tracker, its code host, its people and its CI. Any method may raise `Outage`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from subsched_dagster.config.forge import GitHubSettings, Selection
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import Outage, SubschedError
from subsched_dagster.forges.merging import Merger
from subsched_dagster.forges.remarks import Remark
from subsched_dagster.lifecycle.pull_request import PullRequest, Thread
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.store.database import Store
from subsched_dagster.workspace.repository import FORGE_BASE, Repository
from subsched_dagster.workspace.sources import Source

BASE_REF = FORGE_BASE
"""Where the bare repository keeps the base branch of any code host. Existing homes have it under this name."""


class BranchMoved(SubschedError):
    """A branch is no longer where the gated commit expects it."""


class ForeignCommit(SubschedError):
    """Going on would mean rewriting or erasing what a person has put on a branch."""


class NotFound(SubschedError):
    """The forge has no such thing, or hides it from the token."""


class Rejected(SubschedError):
    """The forge will not take this task's change, and trying again would not help."""


class NotPermitted(Rejected):
    """The change is sound, but pushing it takes a permission that other changes do not."""


@dataclass(frozen=True)
class Base:
    """The branch and the commit that a task's work is built on."""

    name: str
    commit: str
    stack: Mapping[str, str] = field(default_factory=dict)
    """The open pull requests that it consists of, by task."""
    is_ours: bool = False
    """It is a merge of several of those, which has to be pushed as a branch of its own."""


@dataclass(frozen=True)
class CiCheck:
    """One CI result of a commit."""

    name: str
    state: Literal["pending", "passed", "failed", "needs_action", "void", "unreadable"]
    """It is `void` if it ended without a verdict, as when it was cancelled. `unreadable` stands for a kind of check."""
    detail: str
    job: int | None = None


class Activity(NamedTuple):
    """How an issue or a pull request stood when it last changed."""

    mark: str
    comments: int


NOTHING = "nothing"
"""The mark of a pull request's talk, or of its CI, while there is none to read."""


class PullMarks(NamedTuple):
    """Each changes whenever that part of a pull request does. None means that only reading it can tell."""

    state: str | None = None
    talk: str | None = None
    ci: str | None = None


class News(NamedTuple):
    """What tells a poll, in few requests, which issues and pull requests are worth reading."""

    recent: Mapping[int, Activity]
    """Those that have changed lately, by number."""
    pulls: Mapping[int, PullMarks]


BlockerState = Literal["completed", "not_planned", "missing", "forbidden"] | None


class Comment(Protocol):
    id: int
    body: str | None
    created_at: datetime | None

    @property
    def is_ours(self) -> bool: ...


IssueReader = Callable[[], Spec | None]
"""Finishes reading one listed issue, as `IssueTracker.read` would."""


class IssueTracker(Protocol):
    def catch_up(self, *, afresh: bool = False) -> None:
        """Find out what has changed, so that `listing` and `states_of` need ask for nothing else, unless `afresh`."""

    def listing(self, selection: Selection) -> dict[str, IssueReader]:
        """Return a reader for each issue of a selection, by key. An issue that is malformed fails in its own reader."""

    def selected(self, selection: Selection) -> dict[str, Spec]:
        """Return the open issues of a selection, by key."""

    def read(self, key: str) -> Spec | None:
        """Return one issue. None for a pull request, and for an issue that was deleted or transferred."""

    def refresh(self, task: Task) -> Spec:
        """Read a task's issue again. One that is gone counts as closed."""

    def state_of(self, ref: str) -> BlockerState:
        """Return how a blocker, `7` or `owner/repo#7`, has ended. None while it is open."""

    def states_of(self, refs: Sequence[str]) -> dict[str, BlockerState]: ...


class Destination(Protocol):
    """Where finished work goes: a code host, or the integration branch of the operator's checkout."""

    fast_forwards: bool
    """Delivery moves the base itself, so only a commit gated on its very tip can be delivered."""

    def fetch_base(self) -> Base:
        """Fetch the base branch, and return its tip."""

    def source(self) -> Source:
        """Return where the submodules and the Git LFS files of its commits come from."""

    def fetch_branch(self, task: Task) -> str | None:
        """Fetch the task's branch, to which people can push too, and return its tip."""

    def find_pull_request(self, task: Task) -> PullRequest | None:
        """Return the open pull request of the task's branch, or a merged one that delivered the task."""

    def push(self, task: Task, base: Base) -> None:
        """Push the verified commit, after its Git LFS files. Raises `BranchMoved`, `Rejected` or `Unpushable`."""


class CodeHost(Destination, Protocol):
    @property
    def base_name(self) -> str:
        """The branch that work starts from, and that pull requests target."""

    def fetch_named(self, branch: str) -> str | None:
        """Fetch any branch, and return its tip. None if it is gone."""

    def fetch_commit(self, task: Task, commit: str) -> bool:
        """Fetch a pull request's last head after its branch was deleted. False if that is gone too."""

    def pull_request(self, known: PullRequest) -> PullRequest:
        """Read a pull request again. One that is gone counts as closed."""

    def rival(self, task: Task) -> PullRequest | None:
        """Return someone else's open pull request that says it settles the task's issue, and is new to the task."""

    def publish(self, task: Task, base: Base, found: PullRequest | None) -> Task:
        """Open the pull request for the pushed commit, or update `found`. Return the task with what was written."""

    def propose(self, branch: str, commit: str, title: str, body: str) -> PullRequest:
        """Push a commit that is no task's to a branch, and open a pull request for that, unless it has one."""


class People(Protocol):
    """What people with write access have said on issues and pull requests. No one else steers an agent."""

    def vouched_for(self, key: str, spec: Spec, labels: Iterable[str]) -> bool:
        """Say whether all of an issue's text is a writer's own, or was there when a writer gave it one of `labels`."""

    def last_labelled(self, key: str) -> datetime | None:
        """Return when an issue last got a label, other than that of a hold."""

    def last_approved(self, key: str, spec: Spec, labels: Iterable[str]) -> datetime | None:
        """Return when a writer last gave an issue one of `labels` that it still has."""

    def comments(self, number: int | str) -> Sequence[Comment]:
        """Return the writers' comments, and subsched's own, oldest first."""

    def remarks(self, number: int, *, reviews: bool) -> list[Remark]:
        """Return what anyone has said, oldest first. `reviews` adds a pull request's reviews and their comments."""

    def review_feedback(self, number: int) -> dict[str, str]:
        """Return what writers' reviews ask for, each text under an id that stays the same."""

    def post(self, number: int | str, text: str, known: int | None = None) -> int:
        """Edit the `known` comment, or add one, and return its id."""

    def reply(self, number: int, thread: Thread | None, text: str) -> None:
        """Add a comment to a thread, or with none to the conversation."""

    def react(self, number: int, remark: Remark, reaction: Literal["eyes", "+1"]) -> None:
        """Acknowledge a remark, if the forge allows that."""

    def label(self, number: int, names: Sequence[str]) -> None:
        """Add labels, and make those that the repository lacks."""

    def unlabel(self, number: int, name: str) -> None:
        """Take a label off, if it is on."""

    def picture(self, link: str, task: Task) -> bytes:
        """Download an image in a task's text from the forge's own hosts. Raises `SubschedError` with the reason."""


class Ci(Protocol):
    def required(self, branch: str) -> list[str]:
        """Return the names, as globs, of the checks without which nothing is merged into a branch."""

    def of(self, ref: str) -> list[CiCheck]:
        """Return the checks of a commit or a branch."""

    def log(self, check: CiCheck) -> str:
        """Return the part of a failed check's log that shows the failure."""


class Forge(Protocol):
    """A connection to one repository on a forge."""

    @property
    def tracker(self) -> IssueTracker: ...

    @property
    def host(self) -> CodeHost: ...

    @property
    def people(self) -> People: ...

    @property
    def ci(self) -> Ci: ...

    @property
    def merger(self) -> Merger: ...

    @property
    def token(self) -> str: ...

    def connected(self) -> AbstractContextManager[None]:
        """Use one connection for all the requests inside."""

    def assume_unchanged(self) -> None:
        """Go by the repository's name and default branch as they were last read, until something is not found."""

    def is_isolated(self, outage: Outage) -> bool:
        """Say whether a failure is that of one issue or pull request, while the rest of the repository answers."""

    def news(self, pulls: Collection[int]) -> News:
        """Return what has changed lately, and the marks of these pull requests."""

    def spare_writes(self) -> int:
        """Return how many more comments, labels and the like may be written now."""

    def check_push(self) -> None:
        """Raise `Unpushable` if the forge would refuse every task's work, as far as it tells beforehand."""

    def check_access(self) -> str:
        """Say what the token may do. Raises `SubschedError` if that is too little, and `Caution` if it is unknown."""


class Origin(NamedTuple):
    """What a git remote's address says about the forge that it is on."""

    repo: str | None = None
    """As `owner/name`. None if the remote is on no known forge."""
    api_url: str | None = None
    """None where the settings' default is right."""
    kind: str | None = None
    """Likewise."""


class RemoteAddress(NamedTuple):
    """The parts of a git remote's address."""

    host: str
    site: str
    """Where its web pages would be, such as `https://example.com:3000/git`."""
    repo: str


class ForgeKind(Protocol):
    """One forge product, such as GitHub: what is known of it without a connection, and how to make one."""

    name: str
    """As messages show it."""
    variables: tuple[str, ...]
    """The environment variables that a process needs to find the token."""

    def token_environment(self, forge: GitHubSettings) -> dict[str, str]:
        """Return the variables that hand the token to a process which cannot look for it, such as a container."""

    def recognize(self, remote: RemoteAddress, *, ask: bool) -> Origin | None:
        """Return a git remote's origin, if it is a forge of this kind. With `ask`, its server may be asked."""

    def issue_url(self, api_url: str, repo: str, number: int) -> str: ...

    def pull_request_url(self, api_url: str, repo: str, number: int) -> str: ...

    def connect(self, repo: str, settings: Settings, store: Store, repository: Repository) -> Forge: ...
