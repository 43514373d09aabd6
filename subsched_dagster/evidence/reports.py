"""Reads JUnit XML, and gives each test a name that is the same in every checkout."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from junitparser import Attr, Error, Failure, JUnitXml, JUnitXmlError, Skipped, TestCase, TestSuite

from subsched_dagster.evidence.runs import Outcome, Test

MAX_REPORT_BYTES = 32 << 20
_STARTED = re.compile(rb' timestamp="([^"]+)')


class BadReport(Exception):
    pass


class _Case(TestCase):
    file = Attr()


class Paths:
    """Finds the file of a commit that a report means. Runners give it as a path, or as a module's dotted name."""

    def __init__(self, paths: Collection[str], directory: str | None = None) -> None:
        """The runner was started in `directory`, so a name from there comes first."""
        self._paths, self._start = paths, f"{directory}/" if directory else ""

    def named(self, path: str) -> str:
        """Return the file at a path, which may begin with the checkout's own place."""
        if self._start + path in self._paths:
            return self._start + path
        parts = path.split("/")
        endings = ("/".join(parts[start:]) for start in range(len(parts) if path.startswith("/") else 1))
        return next((ending for ending in endings if ending in self._paths), "")

    def split(self, dotted: str) -> tuple[str, str]:
        """Return the file that a dotted name begins with, and the rest of the name."""
        parts = dotted.replace("/", ".").split(".", 100)
        for end in range(len(parts), 0, -1):
            if file := self._modules.get(".".join(parts[:end])):
                return file, "::".join(parts[end:])
        return "", dotted

    @cached_property
    def _modules(self) -> dict[str, str]:
        """Each file by its dotted name, from the root and, where that is unique, from a folder that a runner is in."""
        whole, near, shorter = {}, {}, dict[str, str]()
        for path in self._paths:
            if "." in path.rpartition("/")[2].strip("."):
                parts = path.removesuffix(".py").split("/")
                whole[".".join(parts)] = path
                if path.startswith(self._start):
                    near[".".join(parts[self._start.count("/") :])] = path
                for name in (".".join(parts[start:]) for start in range(1, len(parts))):
                    shorter[name] = "" if name in shorter else path
        return shorter | whole | near


def read_report(content: bytes, paths: Paths) -> list[tuple[Test, Outcome]]:
    return [(_test(case, suites, paths), _outcome(case)) for case, suites in _cases(_parse(content))]


def outermost(reports: Sequence[bytes]) -> list[bytes]:
    """Return pytest's reports, given in the order of their writing, without those of a pytest that a test started."""
    starts = [found[1] if (found := _STARTED.search(report, 0, 2000)) else b"" for report in reports]
    return [report for index, report in enumerate(reports) if starts[index] <= min(starts[index:])]


def _parse(content: bytes) -> JUnitXml:
    if len(content) > MAX_REPORT_BYTES:
        raise BadReport(f"it is larger than {MAX_REPORT_BYTES >> 20} MiB")
    try:
        return JUnitXml.fromstring(content.lstrip())
    except (SyntaxError, ValueError, LookupError, JUnitXmlError) as error:
        raise BadReport(f"it is not JUnit XML ({error})") from None


def _cases(report: JUnitXml) -> Iterator[tuple[_Case, tuple[str, ...]]]:
    """Yield each case with the names of the suites around it. Node puts cases at the top, and nests suites."""
    pending: list[tuple[JUnitXml | TestSuite, tuple[str, ...]]] = [(report, ())]
    while pending:
        suite, names = pending.pop()
        yield from ((case, names) for case in suite.iterchildren(_Case))  # type: ignore[no-untyped-call]
        inner = list(suite.iterchildren(TestSuite))  # type: ignore[no-untyped-call]
        pending += [(each, (*names[-20:], each.name or "")) for each in reversed(inner)]


def _test(case: _Case, suites: tuple[str, ...], paths: Paths) -> Test:
    owner, name = case.classname or "", case.name or "(unnamed)"
    if "." in name and (file := paths.named(name)):  # how the JavaScript runners report a file that does not load
        return Test(file, "", "")
    if not owner and suites == ("pytest",):  # and how pytest does
        file, rest = paths.split(name)
        return Test(file, "", rest)
    if owner in ("", "test"):  # Node calls every class "test"
        return Test(paths.named(case.file or ""), " > ".join(suites), name)
    file, group = paths.split(owner)
    return Test(file or paths.named(case.file or ""), "" if group.strip() == name.strip() else group, name.strip())


def _outcome(case: TestCase) -> Outcome:
    marks = case.result
    if any(isinstance(mark, Skipped) for mark in marks):  # Node's `todo` has a failure too, which fails no run
        return "skipped"
    return "failed" if any(isinstance(mark, Failure | Error) for mark in marks) else "passed"
