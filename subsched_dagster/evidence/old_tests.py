"""Finds what has become of the base's tests: which are lost, and which fail on the new code as they were."""

from subsched_dagster.evidence.change import PROGRAMS, Change, Role
from subsched_dagster.evidence.findings import about
from subsched_dagster.evidence.inquiry import Failure, Inquiry
from subsched_dagster.evidence.reach import reaches_out
from subsched_dagster.evidence.runs import Run, Test
from subsched_dagster.lifecycle.evidence import Finding, listing


def old_tests(inquiry: Inquiry) -> tuple[list[Finding], set[Test]]:
    """Return the findings, and the tests whose old versions fail on the new code."""
    gone, skipped = _lost(inquiry)
    failures, restored = _on_new_code(inquiry, inquiry.test_files)
    if not failures and (helpers := inquiry.change.possible_helpers()):
        failures = _on_new_code(inquiry, [*inquiry.test_files, *helpers])[0]
    broken, steerers = set(failures), _steerers(inquiry)
    running = {test.file for test in inquiry.after.having("passed")}
    silenced = broken & inquiry.before.having("failed") - inquiry.after.having("passed")
    silenced -= {test for test in silenced if test.is_file and test.file in running}
    steered = _steered(inquiry, broken - gone - skipped - silenced, steerers)
    # Settings that only let the code be found, as after a move to `src/`, bend no test.
    only_settings = not any(path.endswith(PROGRAMS) for path in steerers)
    moved = {test for test in steered if only_settings and failures[test] == "import_error"}
    files = listing(steerers, len(steerers))
    findings = [
        *about("gone", gone & broken, would_fail=True),
        *about("skipped", skipped & broken, would_fail=True),
        *about("gone", gone - broken),
        *about("skipped", skipped - broken),
        *about("steered", steered - moved, files=files),
        *about("edited", broken - gone - skipped - silenced - steered),
        *about("silenced", silenced),
        *about("reconfigured", moved, files=files),
    ]
    return findings or _relaxed(inquiry, restored), broken


def _lost(inquiry: Inquiry) -> tuple[set[Test], set[Test]]:
    """Return the base's passing tests that are gone, and those that are skipped."""
    skipped = inquiry.before.having("passed") & inquiry.after.having("skipped")
    if not (lost := (inquiry.losses.gone | skipped) - inquiry.flaky):
        return set(), set()
    # The base's results may be old, and a test may skip itself at random.
    spare = inquiry.spare_for(inquiry.old, lost)
    steady = inquiry.passing(lost, inquiry.base, spare) or inquiry.passing(lost, inquiry.base, fresh=True)
    if steady & skipped or any(inquiry.old.files_of(test).isdisjoint(inquiry.test_files) for test in steady):
        steady -= inquiry.passing(steady, inquiry.head, fresh=True)
    inquiry.flaky |= lost - steady
    return steady - skipped, steady & skipped


def _on_new_code(inquiry: Inquiry, files: list[str]) -> tuple[dict[Test, Failure], Run]:
    """Put back these files and all that steers the tests. Return how the base's tests then fail, and that run."""
    change, edited = inquiry.change, [path for path in files if path not in inquiry.change.added]
    local = not inquiry.steering_files and all(
        change.role(path) is Role.MODULE and not _reaches_out(change, path) for path in files
    )
    if local and not edited:
        return {}, Run()
    spare = inquiry.spare_for_files(inquiry.old, inquiry.old.with_users(edited)) if local else set()
    restored, red = change.with_old([*files, *inquiry.steering_files]), inquiry.before.having("failed")
    run = inquiry.lab.rerun(restored, spare, every_command=bool(inquiry.steering_files))
    found = inquiry.failures(inquiry.old, run, inquiry.before.having("passed") | red, spare)
    still_red = red.intersection(found)
    still_red -= inquiry.passing(still_red, restored, spare)
    steady = still_red | inquiry.confirmed(inquiry.old, found.keys() - red, restored, inquiry.base)
    return {test: found[test] for test in steady}, run


def _reaches_out(change: Change, path: str) -> bool:
    text = change.head.read(path)  # None if it is deleted, or too large to look into
    return path in change.head.sizes if text is None else reaches_out(path, change.base.text(path), text)


def _steerers(inquiry: Inquiry) -> list[str]:
    """Return the changed files that can make a test pass without being part of it."""
    added = (path for path in inquiry.test_files if path in inquiry.change.added and path.endswith(PROGRAMS))
    return [*inquiry.steering_files, *added]


def _steered(inquiry: Inquiry, broken: set[Test], steerers: list[str]) -> set[Test]:
    """Return the broken tests that pass, unedited, under the change's steering and beside its new files."""
    edited = {*inquiry.test_files, *inquiry.change.possible_helpers()} - set(steerers)
    if not (broken and steerers and edited):
        return broken if steerers else set()
    return inquiry.passing(broken, inquiry.change.with_old(edited))


def _relaxed(inquiry: Inquiry, restored: Run) -> list[Finding]:
    """Return a finding if a command fails under the base's steering with no test to blame, as a dropped check does."""
    if not (inquiry.steering_files and restored.failed) or restored.having("failed"):
        return []
    failed, files = set(restored.failed), inquiry.steering_files
    # The steering is not to blame for a command that also fails on the old tests alone, or on the base.
    for innocent in (inquiry.change.with_old(inquiry.test_files), inquiry.base):
        failed -= inquiry.lab.rerun(innocent, every_command=True).failed if failed else set()
    words = f"of the gate succeeds only because of the change to {listing(files, len(files))}"
    return [Finding(kind="reconfigured", message=f"Command {index + 1} {words}") for index in sorted(failed)]
