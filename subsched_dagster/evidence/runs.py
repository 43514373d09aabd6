"""A test's name, and how the tests ended in one run of the gate's commands."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from subsched_dagster.lifecycle.evidence import Counts

Outcome = Literal["passed", "failed", "skipped"]
_PARAMETERS = re.compile(r"(\w+)\[.*\]|((?:Test|Fuzz)\w*)/.*", re.DOTALL)


class Test(NamedTuple):
    """One test case. With only a file, it stands for that whole file, as when the file cannot be imported."""

    file: str
    """Empty if the report does not say."""
    group: str
    name: str
    copy: int = 0
    """How many cases of the same name came before it."""

    @property
    def function(self) -> "Test":
        """The test without its parameters: pytest's `[...]`, or Go's subtest."""
        found = _PARAMETERS.fullmatch(self.name)
        return Test(self.file, self.group, found[1] or found[2] if found else self.name)

    @property
    def is_file(self) -> bool:
        return not self.name

    def __str__(self) -> str:
        separator = "::" if self.file.endswith(".py") else " > "
        name = separator.join(filter(None, [self.file, self.group, self.name]))
        return f"{name} ({self.copy + 1})" if self.copy else name


@dataclass(frozen=True)
class Run:
    results: dict[Test, Outcome] = field(default_factory=dict)
    reporting: frozenset[int] = frozenset()
    """The positions of the commands that wrote a report."""
    failed: frozenset[int] = frozenset()
    """The positions of the commands that failed. After a failed setup, all have."""
    hung: bool = False
    problem: str = ""
    """Why a report could not be read."""
    seconds: float = 0
    """The time of its slowest command."""

    def having(self, outcome: Outcome) -> set[Test]:
        return {test for test, ended in self.results.items() if ended == outcome}

    def counts(self, commit: str) -> Counts:
        ended = Counter(self.results.values())
        return Counts(commit=commit, total=ended.total(), **{str(outcome): ended[outcome] for outcome in ended})


class Lab(Protocol):
    """Runs the gate's commands on clean checkouts."""

    def base_run(self) -> Run:
        """Return the results of all the base's tests. They are run only if none are kept."""

    def rerun(
        self, commit: str, without: Collection[str] = (), *, every_command: bool = False, fresh: bool = False
    ) -> Run:
        """Run the commit's tests now, with these test files left out.

        `every_command` adds the commands after the tests. Unless `fresh`, what an earlier run has left may be there.
        """


def numbered(cases: Iterable[tuple[Test, Outcome]]) -> dict[Test, Outcome]:
    """Return the cases by name, with a number on each name that repeats."""
    seen: Counter[Test] = Counter()
    results = {}
    for test, outcome in cases:
        results[test._replace(copy=seen[test])] = outcome
        seen[test] += 1
    return results
