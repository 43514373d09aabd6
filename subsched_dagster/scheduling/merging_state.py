"""What the store knows of a project's train, its landings, and its last trial."""

from collections.abc import Collection, Mapping
from datetime import datetime

from pydantic import Field

from subsched_dagster.lifecycle.evidence import listing
from subsched_dagster.lifecycle.record import Record
from subsched_dagster.text import display


class Landing(Record):
    """Pull requests that one train has merged, while the base's CI is still watched."""

    keys: tuple[str, ...]
    before: str
    after: str
    at: datetime
    has_ci: bool = False


class Stop(Record):
    """The base is red, so nothing is merged until a person says so."""

    reason: str
    output: str = ""
    keys: tuple[str, ...] = ()
    """The tasks whose merge can be reverted, in the order in which they landed."""
    revert_asked: bool = False
    revert_url: str | None = None
    revert_problem: str | None = None

    @property
    def with_cure(self) -> str:
        return f"{self.reason}; {self.cure}"

    @property
    def cure(self) -> str:
        resume = "`subsched merge --resume` goes on"
        if self.revert_url:
            return f"merge the revert at {self.revert_url}, and then {resume}"
        revert = f"`subsched merge --revert` opens a pull request that reverts {', '.join(map(display, self.keys))}"
        return f"{revert}, and {resume}" if self.keys else f"once that is mended, {resume}"


class Clash(Record):
    key: str
    partner: str
    """What it clashes with, in words."""
    failure: str


class Together(Record):
    """How the open pull requests have fared in one gate."""

    heads: dict[str, str] = Field(default_factory=dict)
    base: str = ""
    """Its branch and its commit, in words."""
    passing: tuple[str, ...] = ()
    clashes: tuple[Clash, ...] = ()
    problem: str = ""
    """Why the trial says nothing."""

    def covers(self, heads: Mapping[str, str]) -> bool:
        return heads.items() <= self.heads.items()

    def lines(self, keys: Collection[str]) -> list[str]:
        """Return what it says of these tasks, which are those that are still open."""
        if self.problem:
            return [f"the open pull requests cannot be tried on {self.base}, as {self.problem}"]
        clashes = [each for each in self.clashes if each.key in keys]
        passing = [display(key) for key in self.passing if key in keys]
        untried = [display(key) for key in keys if key not in (*self.passing, *(each.key for each in clashes))]
        lines = [f"{display(each.key)} clashes with {each.partner}: {each.failure}" for each in clashes]
        if len(passing) > 1:
            names = listing(passing, len(passing), 12) if lines or untried else f"all {len(passing)} open pull requests"
            lines.append(f"{names} pass the gate together, on {self.base}")
        return lines + ([f"{listing(untried, len(untried), 12)} could not be tried"] if untried else [])


class Merging(Record):
    aboard: tuple[str, ...] = ()
    """The tasks in the train. It counts only while the first has its claim."""
    is_trial: bool = False
    breaks: int = 0
    """Trains in a row that have not come to their end."""
    not_before: datetime | None = None
    why_broken: str = ""
    green: str = ""
    """A digest of the last tree that passed a train's gate, and of that gate."""
    unconfirmed: tuple[str, ...] = ()
    """The tasks that may have landed since the base was last seen to have a gated tree."""
    watched: tuple[Landing, ...] = ()
    stop: Stop | None = None
    together: Together = Together()
