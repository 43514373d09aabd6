"""What the steps of a judgement share: both commits' results, and the way to tell a steady result from a flake."""

from collections.abc import Collection, Sequence
from typing import Literal

from subsched_dagster.evidence.change import Change, Role
from subsched_dagster.evidence.losses import Losses
from subsched_dagster.evidence.runs import Lab, Run, Test
from subsched_dagster.evidence.suite import Suite

Failure = Literal["failure", "import_error", "hang"]


class Inquiry:
    def __init__(self, change: Change, lab: Lab, before: Run, after: Run, commands: Sequence[str]) -> None:
        assert change.base.commit
        assert change.head.commit
        self.change, self.lab = change, lab
        self.base, self.head = change.base.commit, change.head.commit
        self.before, self.after = before, after
        self.old, self.new = Suite(change, change.base, commands), Suite(change, change.head, commands)
        self.losses = Losses(change, self.old, self.new, before, after)
        self.test_files = change.touched(Role.MODULE, Role.SUPPORT)
        self.steering_files = change.touched(Role.STEERING)
        self.flaky: set[Test] = set()
        # Tests that share a name and have no file are told apart by their order, which leaving a file out would shift.
        self._can_narrow = not any(test.copy and not test.file for test in (*before.results, *after.results))

    def passing(self, tests: set[Test], commit: str, spare: Collection[str] = (), *, fresh: bool = False) -> set[Test]:
        """Return those of the tests that pass on a commit, without its `spare` files. With no tests, nothing runs."""
        return tests & self.lab.rerun(commit, spare, fresh=fresh).having("passed") if tests else set()

    def spare_for_files(self, suite: Suite, needed: Collection[str]) -> set[str]:
        """Return the files of tests that a run of these files can leave out."""
        return suite.unneeded(needed) if self._can_narrow else set()

    def spare_for(self, suite: Suite, tests: set[Test]) -> set[str]:
        files = [suite.files_of(test) for test in tests]
        return self.spare_for_files(suite, set().union(*files)) if all(files) else set()

    def failures(self, suite: Suite, run: Run, tests: set[Test], spare: Collection[str]) -> dict[Test, Failure]:
        """Return how each test failed in a run without the `spare` files. Not all get as far as a report."""
        failed = run.having("failed")
        found: dict[Test, Failure] = dict.fromkeys(tests & failed, "failure")
        unloaded, loaded = {test.file for test in failed if test.is_file}, {test.file for test in run.results} - {""}
        known = failed & (self.before.results.keys() | self.after.results.keys())
        crashed = bool(run.failed & (self.before.reporting | self.after.reporting)) and not (known or unloaded)
        for test in tests - run.results.keys() if run.hung or crashed or unloaded else ():
            files = suite.files_of(test)
            if spare and not files.difference(spare):
                continue
            if run.hung or (crashed and test.file not in loaded) or files & unloaded:
                found[test] = "hang" if run.hung else "import_error"
        return found

    def confirmed(self, suite: Suite, tests: set[Test], failing: str, passing: str) -> set[Test]:
        """Return the tests that once more fail on the one commit and pass on the other. The rest are flaky."""
        if not (tests := tests - self.flaky):
            return set()
        spare = self.spare_for(suite, tests)
        failed = tests - self.passing(tests, failing, spare)
        sure = self.passing(failed, passing, spare)
        # One that now fails on both may need the files that were left out, or trip over what its last run has left.
        innocent = self.passing(failed - sure, failing, fresh=True)
        sure |= self.passing(failed - sure - innocent, passing, fresh=True)
        self.flaky |= tests - sure - innocent
        return sure
