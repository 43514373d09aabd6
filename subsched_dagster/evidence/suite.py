"""One commit's test files: which of them has a test, and which a run needs."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property

from subsched_dagster.evidence.change import PROGRAMS, Change, Role
from subsched_dagster.evidence.runs import Test
from subsched_dagster.evidence.sections import RUNNER_SETTINGS
from subsched_dagster.evidence.sources import Definition, Source
from subsched_dagster.workspace.tree import Tree


class Suite:
    def __init__(self, change: Change, tree: Tree, commands: Sequence[str]) -> None:
        self._change, self.tree, self._commands = change, tree, commands
        self.source = cache(lambda path: Source(tree.text(path)))
        self.files_of = cache(self._files_of)

    @cached_property
    def modules(self) -> set[str]:
        return self._with(Role.MODULE)

    def definition(self, test: Test, paths: Collection[str]) -> Definition | None:
        """Return a test's definition, if it is in one of these files. A class may inherit it from another file."""
        if test.file and (own := self.source(test.file).find(test)):
            return own if test.file in paths else None
        candidates = paths if not test.file or (test.group and test.file.endswith(".py")) else ()
        return next(filter(None, (self.source(path).find(test) for path in candidates)), None)

    def unneeded(self, needed: Iterable[str]) -> set[str]:
        """Return the files of tests that a run can do without, if it is to run these.

        A file stays if any that stays names it, as it may be imported, or be an argument of the gate.
        """
        kept = set(needed) | self._with(Role.SUPPORT, Role.STEERING)
        packages = {posixpath.dirname(path) for path in kept if path.endswith(".go")}  # each is compiled as one
        spare = {
            path for path in self.modules - kept if not path.endswith(".go") or posixpath.dirname(path) not in packages
        }
        kept |= {path for path in self.tree.sizes if posixpath.basename(path) in RUNNER_SETTINGS}
        texts = [*self._commands, *(self.tree.text(path) for path in kept | (self.modules - spare))]
        while named := _named(spare, texts):
            spare, texts = spare - named, [self.tree.text(path) for path in named]
        return spare

    def with_users(self, paths: Iterable[str]) -> set[str]:
        """Return these files of tests, and those that name them, as one that inherits their tests does."""
        found = set(paths)
        while users := {path for path in self.modules - found if _named(found, [self.tree.text(path)])}:
            found |= users
        return found

    def _with(self, *roles: Role) -> set[str]:
        """Return the files that have one of these roles, without the tests' data."""
        paths = {path: role for path in self.tree.sizes if (role := self._change.role(path)) in roles}
        found = {path for path, role in paths.items() if role is not Role.SUPPORT or path.endswith(PROGRAMS)}
        self.tree.load(found)
        return found

    def _files_of(self, test: Test) -> frozenset[str]:
        """Return the file that has a test. Where the report does not say, return all that define one of that name."""
        if test.file:
            return frozenset({test.file})
        return frozenset(path for path in self._searched if self.source(path).find(test))

    @cached_property
    def _searched(self) -> set[str]:
        return self._with(Role.MODULE, Role.SUPPORT) | set(self._change.touched(Role.SUPPORT))


def _named(paths: Collection[str], texts: Iterable[str]) -> set[str]:
    """Return those of the files whose name, up to its first dot, is a word in any of the texts."""
    words = {word for text in texts for word in re.findall(r"[\w-]+(?:\.(?:test|spec)\b)?", text)}
    return {path for path in paths if _stem(path) in words or not re.fullmatch(r"[\w.-]+", _stem(path))}


def _stem(path: str) -> str:
    stem = posixpath.basename(path).rpartition(".")[0]
    return ".".join(stem.split(".")[-2:]) if stem.endswith((".test", ".spec")) else stem.rpartition(".")[2]
