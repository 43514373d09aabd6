"""Judges a change whose gate has passed, by running old tests on its code and its tests on the old code."""

from collections.abc import Collection, Sequence
from typing import Literal

from subsched_dagster.evidence.change import PROGRAMS, Change, Role
from subsched_dagster.evidence.findings import about
from subsched_dagster.evidence.losses import Losses
from subsched_dagster.evidence.runs import Lab, Run, Test
from subsched_dagster.evidence.suite import Suite, reaches_out
from subsched_dagster.lifecycle.evidence import Evidence, Finding, listing
from subsched_dagster.workspace.git import Git

Failure = Literal["proof", "import_error", "hang"]
"""How a test has failed, by the kind of finding that this is on the old code. "proof" is a plain failure."""
TESTS = (Role.MODULE, Role.SUPPORT)
HOW_TO_REPORT = (
    "Have the test runner write JUnit XML, and name that file in `verification.reports`. Plain pytest needs neither"
)


def judge(git: Git, lab: Lab, base: str, head: str, passed: Run, commands: Sequence[str], flaky: set[Test]) -> Evidence:
    """Return the evidence for `head`, whose gate has `passed`. The gate has found the `flaky` tests to be so."""
    change = Change(git, base, head, commands)
    # With no report, the base is run only if this change could be why there is none.
    suspect = change.touched(*TESTS, Role.STEERING) or any("pytest" in line for line in commands)
    before = lab.recall(base) if passed.results or suspect else Run()
    if passed.results or before.results:
        change.learn(before.results, passed.results)
        findings = _Inquiry(change, lab, before, passed, commands, flaky).findings()
    else:
        message = f"{passed.problem or 'No command of the gate wrote a report with a test in it'}. {HOW_TO_REPORT}"
        findings = [Finding(kind="no_report", message=message)]
    return Evidence.of(findings, before.counts(base), passed.counts(head), changes_code=change.changes_code)


class _Inquiry:
    def __init__(
        self, change: Change, lab: Lab, before: Run, after: Run, commands: Sequence[str], flaky: set[Test]
    ) -> None:
        assert change.base.commit
        assert change.head.commit
        self._change, self._lab, self._before, self._after = change, lab, before, after
        self._base, self._head = change.base.commit, change.head.commit
        self._old, self._new = Suite(change, change.base, commands), Suite(change, change.head, commands)
        self._losses = Losses(change, self._old, self._new, before, after)
        self._tests, self._steering = change.touched(*TESTS), change.touched(Role.STEERING)
        self._flaky = set(flaky)
        # Tests that share a name and have no file are told apart by their order, which leaving a file out would shift.
        self._can_narrow = not any(test.copy and not test.file for test in (*before.results, *after.results))

    def findings(self) -> list[Finding]:
        gone, skipped = self._lost()
        broken = self._broken()
        gone |= broken & self._losses.thinned
        silenced = (broken & self._before.having("failed")) - self._after.having("passed")
        steered = self._steered(broken - gone - skipped - silenced)
        edited = broken - gone - skipped - silenced - steered
        return [
            *about("gone", gone & broken, would_fail=True),
            *about("skipped", skipped & broken, would_fail=True),
            *about("gone", gone - broken),
            *about("skipped", skipped - broken),
            *about("steered", steered, files=listing(self._steerers, len(self._steerers))),
            *about("edited", edited),
            *about("silenced", silenced),
            *([] if gone or skipped or steered else self._proof(edited)),
            *about("flaky", self._flaky),
        ]

    def _lost(self) -> tuple[set[Test], set[Test]]:
        """Return the base's passing tests that are gone, and those that are skipped."""
        skipped = self._before.having("passed") & self._after.having("skipped")
        if not (lost := (self._losses.gone | skipped) - self._flaky):
            return set(), set()
        # The base's results may be old, and a test may skip itself at random.
        steady = lost & self._lab.rerun(self._base, self._spare(self._old, lost)).having("passed")
        steady = steady if steady else lost & self._lab.rerun(self._base).having("passed")
        if any(not self._old.files_of(test) & {*self._tests} for test in steady) or steady & skipped:
            steady -= self._lab.rerun(self._head).having("passed")
        self._flaky |= lost - steady
        return steady - skipped, steady & skipped

    def _broken(self) -> set[Test]:
        """Return the base's tests that fail on the new code, with all that steers them put back."""
        change, edited = self._change, [path for path in self._tests if path not in self._change.added]
        local = not self._steering and all(
            change.role(path) is Role.MODULE and not reaches_out(change.base.text(path), change.head.text(path))
            for path in self._tests
        )
        if local and not edited:
            return set()
        spare = self._old.unneeded(self._old.with_users(edited)) if local and self._can_narrow else set()
        restored, passed = change.with_old([*self._tests, *self._steering]), self._before.having("passed")
        red = {test for test in self._before.having("failed") if not test.is_file}
        failed = set(self._failures(self._old, self._lab.rerun(restored, spare), passed | red, spare))
        if still_red := failed & red:
            still_red -= self._lab.rerun(restored, spare).having("passed")
        return still_red | self._confirmed(self._old, failed - red, restored, self._base)

    @property
    def _steerers(self) -> list[str]:
        """The changed files that can make a test pass without being part of it."""
        return [
            *self._steering,
            *(path for path in self._tests if path in self._change.added and path.endswith(PROGRAMS)),
        ]

    def _steered(self, broken: set[Test]) -> set[Test]:
        """Return the broken tests that pass, unedited, under the change's steering and beside its new files."""
        edited = set(self._tests) - set(self._steerers)
        if not (broken and self._steerers and edited):
            return broken if self._steerers else set()
        return broken & self._lab.rerun(self._change.with_old(edited)).having("passed")

    def _proof(self, edited: set[Test]) -> list[Finding]:
        """Return what shows that tests which pass now do not pass on the old code."""
        passing, failures = self._after.having("passed") - self._flaky, dict[Test, Failure]()
        if self._tests and any(self._change.role(path) is Role.CODE for path in self._change.paths):
            old_code = self._change.with_new([*self._tests, *self._steering])
            modules = [path for path in self._tests if self._change.role(path) is Role.MODULE]
            fresh = {test for test in passing if self._is_fresh(test)}
            needed = self._new.with_users(modules).union(*map(self._new.files_of, fresh))
            spare = self._new.unneeded(needed) if modules == self._tests and self._can_narrow else set()
            if fresh or any(path in self._change.head.sizes for path in self._tests):
                run = self._lab.rerun(old_code, spare)
                found = self._failures(self._new, run, passing, spare)
                if mended := self._before.having("failed") & run.having("passed"):  # by an edit, or by chance
                    self._flaky |= mended & self._lab.rerun(self._base, self._spare(self._old, mended)).having("passed")
                # When a file hangs or does not load, its other tests have shown nothing.
                failures = {test: how for test, how in found.items() if how == "proof" or test in fresh}
            confirmed = self._confirmed(self._new, set(failures) - edited, old_code, self._head)
        else:
            failures = dict.fromkeys(passing & self._before.having("failed"), "proof")
            confirmed = self._confirmed(self._new, set(failures), self._base, self._head) if not self._tests else set()
        return [
            finding
            for how in ("proof", "import_error", "hang")
            for finding in about(how, {test for test in confirmed if failures[test] == how})
        ]

    def _is_fresh(self, test: Test) -> bool:
        """Say whether one of the head's tests is new, or has new lines of its own."""
        if self._before.results.get(test) != "passed":
            return test not in self._losses.carried_on
        old, new = (suite.definition(test, self._tests) for suite in (self._old, self._new))
        return bool(old and new and old.text != new.text)

    def _failures(self, suite: Suite, run: Run, tests: set[Test], spare: Collection[str]) -> dict[Test, Failure]:
        """Return how each test failed in a run without the `spare` files. Not all get as far as a report."""
        failed = run.having("failed")
        found: dict[Test, Failure] = dict.fromkeys(tests & failed, "proof")
        unloaded = {test.file for test in failed if test.is_file}
        known = failed & (self._before.results.keys() | self._after.results.keys())
        crashed, loaded = run.failed and not (known or unloaded), {test.file for test in run.results if test.file}
        for test in tests - run.results.keys() if run.hung or crashed or unloaded else ():
            files = suite.files_of(test)
            if spare and not files.difference(spare):
                continue
            if run.hung or (crashed and test.file not in loaded) or files & unloaded:
                found[test] = "hang" if run.hung else "import_error"
        return found

    def _confirmed(self, suite: Suite, tests: set[Test], failing: str, passing: str) -> set[Test]:
        """Return the tests that once more fail on the one commit and pass on the other. The rest are flaky."""
        if not (tests := tests - self._flaky):
            return set()
        spare = self._spare(suite, tests)
        failed = tests - self._lab.rerun(failing, spare).having("passed")
        sure = failed & self._lab.rerun(passing, spare).having("passed") if failed else set()
        if spare and failed - sure:  # they may need what the files that were left out do first
            unsure = failed - sure - self._lab.rerun(failing).having("passed")
            sure |= unsure & self._lab.rerun(passing).having("passed") if unsure else set()
            self._flaky |= (tests - failed) | (unsure - sure)
        else:
            self._flaky |= tests - sure
        return sure

    def _spare(self, suite: Suite, tests: set[Test]) -> set[str]:
        files = [suite.files_of(test) for test in tests]
        return suite.unneeded(set().union(*files)) if self._can_narrow and all(files) else set()
