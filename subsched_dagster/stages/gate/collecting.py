"""Collects the test reports that one command writes. A report that was there before does not count."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from subsched_dagster.evidence.reports import MAX_REPORT_BYTES, BadReport, Paths, outermost, read_report
from subsched_dagster.evidence.runs import Outcome, Test
from subsched_dagster.text import one_line
from subsched_dagster.workspace import files
from subsched_dagster.workspace.guards import covers
from subsched_dagster.workspace.tree import Tree

FOLDER = "reports"
"""The cache's folder for pytest's reports, which so stay out of the checkout."""
PYTEST_REPORT = "pytest.xml"
_PYTEST_SETTINGS = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)
_OWN_REPORT = re.compile(r"^addopts.*(?:\n[ \t].*)*?junit-?xml", re.MULTILINE)
_BY_PYTEST = re.compile(rb'<testsuite name="pytest"')
_NOT_SEARCHED = (".git", ".venv", "node_modules")


def has_own_pytest_report(tree: Tree, directory: str | None) -> bool:
    """Say whether the commit's settings tell pytest where to report, or not to. Ours must not override that."""
    tree.load(paths := {posixpath.join(start, name) for start in ("", directory or "") for name in _PYTEST_SETTINGS})
    return any(_OWN_REPORT.search(tree.text(path)) for path in paths)


@dataclass
class Collection:
    cases: list[tuple[Test, Outcome]] = field(default_factory=list)
    problem: str = ""
    """Why a report could not be read."""


class WrittenFiles:
    """Finds the files of a checkout that match some globs, and have been written since this object was made."""

    def __init__(self, checkout: Path, globs: Sequence[str]) -> None:
        self._checkout, self._globs = checkout, globs
        self._before = self._stamps()

    def read(self) -> dict[str, bytes]:
        written = sorted(path for path, stamp in self._stamps().items() if stamp != self._before.get(path))
        return {path: files.read_bytes(self._checkout, path, MAX_REPORT_BYTES + 1) or b"" for path in written}

    def _stamps(self) -> dict[str, int]:
        found = {}
        for folder, folders, names in os.walk(self._checkout):  # follows no link
            folders[:] = [name for name in folders if name not in _NOT_SEARCHED]
            prefix = os.path.relpath(folder, self._checkout) + "/"
            for path in (prefix.removeprefix("./") + name for name in names):
                if any(covers(glob, path) for glob in self._globs):
                    with suppress(OSError):
                        found[path] = os.lstat(self._checkout / path).st_ctime_ns
        return found


class PytestReports:
    """Moves each report of pytest's aside as it appears, because a script's next pytest would write over it."""

    def __init__(self, cache: Path, folder: int) -> None:
        self._cache, self._folder, self._count = cache, folder, 0

    def set_aside(self) -> None:
        with suppress(OSError):  # pytest goes on writing to the file under its new name
            os.rename(PYTEST_REPORT, f"{self._count}.xml", src_dir_fd=self._folder, dst_dir_fd=self._folder)
            self._count += 1

    def read(self) -> list[bytes]:
        self.set_aside()
        paths = (f"{FOLDER}/{number}.xml" for number in range(self._count))
        return [content for path in paths if (content := files.read_bytes(self._cache, path, MAX_REPORT_BYTES + 1))]


@contextmanager
def collecting(
    checkout: Path, cache: Path, globs: Sequence[str], paths: Paths
) -> Iterator[tuple[PytestReports, Collection]]:
    """Watch a command that runs inside. Afterwards the collection has the cases of the reports that it wrote."""
    files.remove(cache / FOLDER)
    (cache / FOLDER).mkdir()
    folder, collection = os.open(cache / FOLDER, os.O_RDONLY | os.O_DIRECTORY), Collection()
    try:
        pytests, watched = PytestReports(cache, folder), WrittenFiles(checkout, [*globs, "**/*.xml"])
        yield pytests, collection
        asked_for = pytests.read()
    finally:
        os.close(folder)
    # A pytest that is told where to report does not write ours.
    reports = [
        (path, content)
        for path, content in watched.read().items()
        if any(covers(glob, path) for glob in globs) or (not asked_for and _BY_PYTEST.search(content, 0, 500))
    ]
    for name, content in [*(("pytest's report", each) for each in outermost(asked_for)), *reports]:
        try:
            collection.cases += read_report(content, paths)
        except BadReport as error:
            collection.problem = f"{one_line(name)} cannot be read: {error}"
