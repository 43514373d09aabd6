"""Sorts a change's files into tests, what steers them and code, and makes commits that mix old and new."""

import posixpath
import re
import tempfile
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import cached_property, partial
from pathlib import Path

from pathspec import GitIgnoreSpec

from subsched_dagster.evidence import scripts, sections
from subsched_dagster.evidence.runs import Test
from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.tree import Tree


def _spec(patterns: str) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns.split())


_MODULES = _spec("test_*.py *_test.py tests.py *_test.go *[._-]test.*[jt]s *.test.*[jt]sx *.spec.*[jt]s *.spec.*[jt]sx")
_SUPPORT = _spec(
    """
    tests/ test/ /testing/ /spec/ /specs/ /e2e/ __tests__/ __mocks__/ __snapshots__/ __fixtures__/ testdata/
    test[_-]data/ test[_-]utils/ test[_-]helpers/ /test.*[jt]s test-*.*[jt]s tests.rs test.rs *_tests.rs *_test.rs
    """
)
_DATA = _spec("fixtures/ snapshots/ golden/ *.snap *.snapshot *.golden *.ambr")
_HELPER = re.compile(r"help|test|assert|check|support|expect|matcher|fixture|mock|fake|factor", re.IGNORECASE)
_PROSE = _spec(
    "*.md *.rst *.txt *.adoc *.png *.jpg *.gif *.svg /doc/ /docs/ /.* LICENSE* NOTICE* AUTHORS* CHANGE* README*"
)
PROGRAMS = (".py", ".js", ".jsx", ".ts", ".tsx", ".mjs", ".cjs", ".mts", ".cts", ".go", ".rs")


class Role(Enum):
    MODULE = auto()
    """A file of tests."""
    SUPPORT = auto()
    """What tests use: helpers, data and snapshots."""
    STEERING = auto()
    CODE = auto()


class Change:
    """The difference between two commits, as it bears on their tests."""

    def __init__(self, git: Git, base: str, head: str, commands: Sequence[str]) -> None:
        self.base, self.head = Tree(git, base), Tree(git, head)
        self._git = git
        self.paths = [path for path in git("diff-tree", "-r", "-z", "--name-only", base, head).split("\0") if path]
        # The base says what its files are, so that a change cannot pass its code off as a script or a test.
        self._called = scripts.called_by(commands, self.base)
        if self.added:
            self._called |= scripts.called_by(commands, self.head) & self.added
        self._reported: set[str] = set()
        self._with_doctests: set[str] = set()

    @cached_property
    def added(self) -> set[str]:
        return {path for path in self.paths if path not in self.base.sizes}

    def learn(self, on_base: Iterable[Test], on_head: Iterable[Test]) -> None:
        """Take in which files the reports say have tests, whatever those are called."""
        for known, tests in ((self.base.sizes, on_base), (self.added, on_head)):
            for test in tests:
                if test.file.endswith(".py") and _is_doctest(test):
                    self._with_doctests.add(test.file)
                elif test.file in known and (not test.is_file or _SUPPORT.match_file(test.file)):
                    self._reported.add(test.file)

    def role(self, path: str) -> Role:
        if path in self._reported or _MODULES.match_file(path):
            return Role.MODULE
        if path in self._called or scripts.is_steering(path):
            return Role.STEERING
        is_data = _DATA.match_file(path) and not path.endswith(PROGRAMS)
        return Role.SUPPORT if is_data or _SUPPORT.match_file(path) else Role.CODE

    def possible_helpers(self) -> list[str]:
        """Return the changed files that may be the tests' helpers, or may as well be part of the product."""
        return [
            path
            for path in self.paths
            if self.role(path) is Role.CODE
            and path.endswith(PROGRAMS)
            and _HELPER.search(path)
            and re.search(r"\bassert|\bexpect\(|pytest", self.base.text(path))
        ]

    def touched(self, *roles: Role) -> list[str]:
        """Return the changed files that have one of these roles, as a whole or in a part that has changed."""
        return [path for path in self.paths if self.role(path) in roles or self._changed_part(path) in roles]

    @property
    def changes_code(self) -> bool:
        return any(self.role(path) is Role.CODE and not _PROSE.match_file(path) for path in self.paths)

    def with_old(self, paths: Iterable[str]) -> str:
        """Return a commit like the head, but with the tests and the steering in these files as the base has them."""
        return self._mixed(self.head, self.base, paths, "the new code with old tests")

    def with_new(self, paths: Iterable[str]) -> str:
        """Return a commit like the base, but with the tests and the steering in these files as the head has them."""
        return self._mixed(self.base, self.head, paths, "the old code with new tests")

    def _graft(self, path: str) -> tuple[Role, sections.Graft] | None:
        """Return the role of the part of a code file that is not code, and the function that moves that part."""
        if self.role(path) is not Role.CODE:
            return None
        if graft := sections.RUNNER_SETTINGS.get(posixpath.basename(path)):
            return Role.STEERING, graft
        if path.endswith(".rs"):
            return Role.SUPPORT, sections.rust_tests
        return (Role.SUPPORT, sections.doctests) if path in self._with_doctests else None

    def _changed_part(self, path: str) -> Role | None:
        if not (found := self._graft(path)):
            return None
        old, new = self.base.text(path), self.head.text(path)
        return found[0] if found[1](new, old) != new or found[1](old, new) != old else None

    def _mixed(self, into: Tree, source: Tree, paths: Iterable[str], subject: str) -> str:
        assert into.commit
        removed, put, whole = [], [], self.possible_helpers() if into is self.head else []
        for path in paths:
            if (graft := self._graft(path)) and path not in whole:
                if graft[0] is Role.STEERING or path in into.sizes:
                    text = graft[1](into.text(path), source.text(path))
                    put.append(f"100644 {self._git('hash-object', '-w', '--stdin', stdin=text)}\t{path}\0")
            elif path in source.sizes:
                put.append(f"{source.entry(path)}\t{path}\0")
            else:
                removed.append(f"0 {'0' * 40}\t{path}\0")
        with tempfile.TemporaryDirectory() as folder:
            git = partial(self._git, env={"GIT_INDEX_FILE": str(Path(folder, "index"))})
            git("read-tree", into.commit)
            git("update-index", "-z", "--index-info", stdin="".join(removed + put))
            return git("commit-tree", git("write-tree"), "-p", into.commit, "-m", subject)


def _is_doctest(test: Test) -> bool:
    """pytest names a doctest after its module."""
    return "." in test.function.name or (f"/{test.name}." in f"/{test.file}" and not test.name.startswith("test"))
