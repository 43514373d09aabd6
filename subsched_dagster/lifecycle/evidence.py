"""What the tests show about a change: the verdict, and the findings that it rests on."""

from collections.abc import Callable, Sequence
from typing import Literal

from subsched_dagster.lifecycle.record import Record
from subsched_dagster.text import one_line

Judgement = Literal["failed", "weakened", "changed", "proven", "unproven", "unknown"]
Kind = Literal[
    "failing",
    "gone",
    "skipped",
    "steered",
    "edited",
    "silenced",
    "reconfigured",
    "proof",
    "import_error",
    "hang",
    "flaky",
    "no_report",
]

MEANINGS: dict[Judgement, str] = {
    "failed": "the gate fails",
    "weakened": "the gate passes, but it checks less than it did",
    "changed": "existing tests or their settings had to be edited, so look at how",
    "proven": "a test fails without this change and passes with it",
    "unproven": "no test tells this change from its base",
    "unknown": "the gate passes, but no test report could be read",
}
_DECIDED_BY: dict[Judgement, tuple[Kind, ...]] = {
    "failed": ("failing",),
    "weakened": ("gone", "skipped", "steered"),
    "changed": ("edited", "silenced", "reconfigured"),
    "proven": ("proof", "import_error", "hang"),
    "unknown": ("no_report",),
}
MAX_STORED_NAMES = 50


class Counts(Record):
    """How one commit's tests ended. All are 0 if there was no report."""

    commit: str
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    total: int = 0

    def __str__(self) -> str:
        others = "".join(f", {number} {word}" for word in ("failed", "skipped") if (number := getattr(self, word)))
        return f"{self.passed} passed{others}" if self.total else "no tests reported"


class Finding(Record):
    kind: Kind
    message: str
    tests: tuple[str, ...] = ()
    count: int = 0
    """How many tests it is about. A task stores only the first names."""

    def line(self) -> str:
        return f"{self.message}: {listing(self.tests, self.count)}" if self.tests else self.message


class Evidence(Record):
    verdict: Judgement
    findings: tuple[Finding, ...] = ()
    base: Counts
    head: Counts
    changes_code: bool = False
    """Whether the change touches more than tests, documents and pictures."""

    @classmethod
    def of(cls, findings: Sequence[Finding], base: Counts, head: Counts, *, changes_code: bool = False) -> "Evidence":
        return cls(
            verdict=verdict_of(findings), findings=tuple(findings), base=base, head=head, changes_code=changes_code
        )

    @property
    def acceptable(self) -> bool:
        return self.verdict not in ("failed", "weakened")

    @property
    def deciding(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind in _DECIDED_BY.get(self.verdict, ())]

    @property
    def reason(self) -> str:
        """Why it has its verdict, on one line."""
        return "; ".join(finding.line() for finding in self.deciding) or MEANINGS[self.verdict]

    @property
    def before_and_after(self) -> str:
        return f"Before: {self.base}. After: {self.head}." if self.base.total else f"Tests: {self.head}."

    def lines(self, names: int = 10) -> list[str]:
        """Return all of it as plain text."""
        lines = [f"{self.verdict}: {MEANINGS[self.verdict]}"]
        lines += [self.before_and_after] if self.base.total or self.head.total else []
        for finding in self.findings:
            lines.append(finding.message + (":" if finding.tests else ""))
            lines += [f"  {one_line(name, 300)}" for name in finding.tests[:names]]
            lines += [f"  and {more} more"] if (more := finding.count - len(finding.tests[:names])) > 0 else []
        return lines

    def for_storing(self, blank: Callable[[str], str]) -> "Evidence":
        """Return it with a bounded number of short names, and with secrets blanked out by `blank`."""
        findings = (
            each.but(
                message=one_line(blank(each.message), 600),
                tests=tuple(one_line(blank(name), 300) for name in each.tests[:MAX_STORED_NAMES]),
            )
            for each in self.findings
        )
        return self.but(findings=tuple(findings))


def verdict_of(findings: Sequence[Finding]) -> Judgement:
    """Return the first verdict that any of the findings calls for."""
    kinds = {finding.kind for finding in findings}
    return next((name for name, deciding in _DECIDED_BY.items() if kinds.intersection(deciding)), "unproven")


def listing(names: Sequence[str], count: int, shown: int = 3) -> str:
    """Return the first of `count` names on one line, such as "a, b, c and 7 more"."""
    more = count - len(names[:shown])
    return ", ".join(one_line(name, 150) for name in names[:shown]) + (f" and {more} more" if more > 0 else "")
