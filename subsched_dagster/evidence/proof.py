"""Finds the tests that pass now, and do not pass on the old code."""

from subsched_dagster.evidence.change import Role
from subsched_dagster.evidence.findings import about
from subsched_dagster.evidence.inquiry import Failure, Inquiry
from subsched_dagster.evidence.runs import Test
from subsched_dagster.lifecycle.evidence import Finding, Kind

_KINDS: dict[Failure, Kind] = {"failure": "proof", "import_error": "import_error", "hang": "hang"}


def proof(inquiry: Inquiry, edited: set[Test]) -> list[Finding]:
    """Return the findings. The `edited` tests prove nothing, as they were made to fit the new code."""
    change, passing = inquiry.change, inquiry.after.having("passed") - edited
    if not any(change.role(path) is Role.CODE for path in change.paths):
        return []
    if inquiry.test_files:
        old_code = change.with_new([*inquiry.test_files, *inquiry.steering_files])
        failures = _on_old_code(inquiry, old_code, passing)
    else:  # it may mend tests that the base fails
        old_code, failures = inquiry.base, inquiry.failures(inquiry.new, inquiry.before, passing, ())
    steady = inquiry.confirmed(inquiry.new, set(failures), old_code, inquiry.head)
    by_kind = {kind: {test for test in steady if failures[test] == how} for how, kind in _KINDS.items()}
    return [finding for kind, tests in by_kind.items() for finding in about(kind, tests)]


def _on_old_code(inquiry: Inquiry, old_code: str, passing: set[Test]) -> dict[Test, Failure]:
    change, new = inquiry.change, inquiry.new
    fresh = {test for test in passing if _is_fresh(inquiry, test)}
    if not (fresh or any(path in change.head.sizes for path in inquiry.test_files)):
        return {}
    spare: set[str] = set()
    if all(change.role(path) is Role.MODULE for path in inquiry.test_files):
        spare = inquiry.spare_for_files(new, new.with_users(inquiry.test_files).union(*map(new.files_of, fresh)))
    run = inquiry.lab.rerun(old_code, spare)
    if mended := inquiry.before.having("failed") & run.having("passed"):  # by an edit, or by chance
        inquiry.flaky |= inquiry.passing(mended, inquiry.base, inquiry.spare_for(inquiry.old, mended))
    # When a file hangs or does not load, its other tests have shown nothing.
    found = inquiry.failures(new, run, passing, spare)
    return {test: how for test, how in found.items() if how == "failure" or test in fresh}


def _is_fresh(inquiry: Inquiry, test: Test) -> bool:
    """Say whether one of the head's tests is new, or has new lines of its own."""
    if inquiry.before.results.get(test) != "passed":
        return test not in inquiry.losses.carried_on
    old, new = (suite.definition(test, inquiry.test_files) for suite in (inquiry.old, inquiry.new))
    return bool(old and new and old.text != new.text)
