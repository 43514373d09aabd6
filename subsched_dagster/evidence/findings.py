"""Puts each kind of finding in words."""

from collections.abc import Collection

from subsched_dagster.evidence.runs import Test
from subsched_dagster.lifecycle.evidence import Finding, Kind

_WORDS: dict[Kind, tuple[str, str]] = {
    "failing": ("{ending}, and 1 test fails", "{ending}, and {count} tests fail"),
    "gone": ("1 test that passed no longer runs", "{count} tests that passed no longer run"),
    "skipped": ("1 test that passed is now skipped", "{count} tests that passed are now skipped"),
    "steered": (
        "1 test passes only because of the change to {files}",
        "{count} tests pass only because of the change to {files}",
    ),
    "edited": (
        "1 test was edited, and its old version fails on the new code",
        "{count} tests were edited, and their old versions fail on the new code",
    ),
    "silenced": (
        "1 test that failed before would still fail, but no longer runs",
        "{count} tests that failed before would still fail, but no longer run",
    ),
    "reconfigured": (
        "1 test can be imported only with the change to {files}",
        "{count} tests can be imported only with the change to {files}",
    ),
    "proof": ("1 test fails on the old code, and passes now", "{count} tests fail on the old code, and pass now"),
    "import_error": (
        "1 test passes now, and on the old code ends in an import or compile error",
        "{count} tests pass now, and on the old code end in an import or compile error",
    ),
    "hang": (
        "1 test passes now, and on the old code its run hangs",
        "{count} tests pass now, and on the old code their run hangs",
    ),
    "flaky": ("1 test is flaky, and decided nothing", "{count} tests are flaky, and decided nothing"),
}


def about(kind: Kind, tests: Collection[Test], *, would_fail: bool = False, **details: str) -> list[Finding]:
    """Return the finding about these tests, or none if there are none."""
    message = _WORDS[kind][len(tests) > 1].format(count=len(tests), **details)
    message += ", and would fail on the new code" if would_fail else ""
    names = tuple(map(str, sorted(tests)))
    return [Finding(kind=kind, message=message, tests=names, count=len(names))] if tests else []
