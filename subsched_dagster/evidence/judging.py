"""Judges a change whose gate has passed, by running old tests on its code and its tests on the old code."""

from collections.abc import Sequence

from subsched_dagster.evidence.change import Change, Role
from subsched_dagster.evidence.findings import about
from subsched_dagster.evidence.inquiry import Inquiry
from subsched_dagster.evidence.old_tests import old_tests
from subsched_dagster.evidence.proof import proof
from subsched_dagster.evidence.runs import Lab, Run, Test
from subsched_dagster.lifecycle.evidence import Evidence, Finding, verdict_of
from subsched_dagster.workspace.git import Git

HOW_TO_REPORT = (
    "Have the test runner write JUnit XML, and name that file in `verification.reports`. Plain pytest needs neither"
)


def judge(git: Git, lab: Lab, base: str, head: str, passed: Run, commands: Sequence[str], flaky: set[Test]) -> Evidence:
    """Return the evidence for `head`, whose gate has `passed`. The gate has found the `flaky` tests to be so."""
    change = Change(git, base, head, commands)
    # With no report, the base is run only if this change could be why there is none.
    suspect = change.touched(Role.MODULE, Role.SUPPORT, Role.STEERING) or any("pytest" in line for line in commands)
    before = lab.base_run() if passed.results or suspect else Run()
    if passed.results or before.results:
        change.learn(before.results, passed.results)
        inquiry = Inquiry(change, lab, before, passed, commands)
        inquiry.flaky |= flaky
        findings, edited = old_tests(inquiry)
        findings += [] if verdict_of(findings) == "weakened" else proof(inquiry, edited)
        findings += about("flaky", inquiry.flaky)
    else:
        message = f"{passed.problem or 'No command of the gate wrote a report with a test in it'}. {HOW_TO_REPORT}"
        findings = [Finding(kind="no_report", message=message)]
    return Evidence.of(findings, before.counts(base), passed.counts(head), changes_code=change.changes_code)
