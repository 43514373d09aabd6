"""The part of an issue tracker that is the same on every forge."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Literal

from subsched_dagster.config.forge import Selection
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import BlockerState, IssueReader, NotFound, Rejected
from subsched_dagster.forges.comments import HOLD_LABEL
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.forges.specs import issue_policy, issue_spec
from subsched_dagster.lifecycle.spec import Spec
from subsched_dagster.lifecycle.task import Task

Closed = Literal["completed", "not_planned"] | None
"""How an issue has ended, or None while it is open."""


class ForgeTracker(ABC):
    def __init__(self, repo: Repo, settings: Settings) -> None:
        self._repo, self._settings = repo, settings

    @abstractmethod
    def read(self, key: str) -> Spec | None: ...

    @abstractmethod
    def _open_issues(self, selection: Selection) -> dict[str, IssueReader]:
        """Return a reader for each open issue that has the selection's labels."""

    @abstractmethod
    def _closed(self, path: str) -> Closed:
        """Return how the issue or pull request at this path of the API has ended."""

    @abstractmethod
    def catch_up(self, *, afresh: bool = False) -> None: ...

    def _reader(self, key: str) -> IssueReader:
        """Return the reader of an issue that is selected by its number."""
        return partial(self.read, key)

    def listing(self, selection: Selection) -> dict[str, IssueReader]:
        if selection.mode == "list":
            return {key: self._reader(key) for key in selection.keys}
        try:
            return {key: read for key, read in self._open_issues(selection).items() if selection.admits(key)}
        except NotFound as error:
            raise Outage(FORGE, f"{error}; are issues turned on?", lasting=True) from None

    def selected(self, selection: Selection) -> dict[str, Spec]:
        return {key: spec for key, read in self.listing(selection).items() if (spec := read()) and not spec.closed}

    def refresh(self, task: Task) -> Spec:
        return self.read(task.key) or task.spec.but(closed="not_planned")

    def states_of(self, refs: Sequence[str]) -> dict[str, BlockerState]:
        return {ref: self.state_of(ref) for ref in refs}

    def state_of(self, ref: str) -> BlockerState:
        repo, _, number = ref.rpartition("#")
        try:
            return self._closed(f"{f'/repos/{repo}' if repo else self._repo.path}/issues/{number}")
        except (NotFound, Rejected):
            return "missing"
        except Outage as outage:
            if not self._repo.is_isolated(outage):
                raise
            return "forbidden" if outage.lasting else None

    def _spec_of_text(self, number: int, title: str, body: str | None, url: str, labels: Sequence[str]) -> Spec:
        labels = [label for label in labels if label.casefold() != HOLD_LABEL]  # or each hold would read as an edit
        spec = issue_spec(str(number), title, body, url, labels, self._repo.details.full_name)
        return spec.but(policy=issue_policy(str(number), labels, self._settings))

    def _with_blockers(self, spec: Spec, read: Callable[[], Mapping[str, Closed]]) -> Spec:
        """Add the blockers that are linked on the forge. If those cannot be read, the spec says why."""
        try:
            blockers = read()
        except (NotFound, Rejected, Outage) as error:
            if isinstance(error, Outage) and not self._repo.is_isolated(error):
                raise
            return spec.but(unread_blockers=str(error))
        return spec.but(
            depends_on=tuple(dict.fromkeys([*blockers, *spec.depends_on])),
            closed_blockers={ref: closed for ref, closed in blockers.items() if closed},
        )
