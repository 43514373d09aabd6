"""Tells a test that is gone from one that was moved, renamed, merged, split or re-parametrised."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache

from subsched_dagster.evidence.change import Change, Role
from subsched_dagster.evidence.runs import Run, Test
from subsched_dagster.evidence.suite import Suite

LIKE_ONE, LIKE_MANY = 0.6, 0.9
"""How much of a missing test must be found in one new or edited test, or in all of them together."""
LIKE_SIBLING = 0.4
"""And how much in a test that has taken over only some of its cases."""
_TOKEN = re.compile(r"\w+")
_COMMENT = re.compile(r'""".*?"""|(?:^|(?<=\s))(?:#|//) [^\n]*', re.DOTALL | re.MULTILINE)
_BOILERPLATE = frozenset(
    """
    assert self def async await const let var function return with as in is not for if None expect toBe toEqual
    equal strictEqual deepEqual assertEqual assertTrue pytest mark parametrize t testing T test assert_eq
    """.split()  # noqa: SIM905
)


@dataclass
class _Heir:
    """A passing test that is new or edited, and so may carry on a missing one."""

    tokens: set[str]
    room: int
    """How many missing tests it can stand for: one for each of its cases."""


class Losses:
    """The base's passing tests that the head does not report."""

    def __init__(self, change: Change, old: Suite, new: Suite, base: Run, head: Run) -> None:
        self._change, self._old, self._new = change, old, new
        self._before, self._after = _by_function(base.having("passed")), _by_function(head.having("passed"))
        self._known = {test.function for test in base.results}
        self._missing = _by_function(base.having("passed") - head.results.keys())
        self._edited = set(change.touched(Role.MODULE, Role.SUPPORT))
        self._shared = change.touched(Role.MODULE, Role.SUPPORT, Role.STEERING)
        self.gone: set[Test] = set()
        self.carried_on: set[Test] = set()
        """The head's tests that stand for missing ones."""
        self._added_to = cache(self._tokens_added_to)
        self._shrunk: dict[Test, set[Test]] = {}
        """The missing cases of each test that still runs, but has only lost some."""
        self._sort()

    def _sort(self) -> None:
        arrivals: dict[str, list[Test]] = {}
        for function in sorted(self._after.keys() - self._known):
            arrivals.setdefault(_title(function), []).append(function)
        unexplained = []
        for function, cases in sorted(self._missing.items()):
            moved = arrivals.get(_title(function))
            if successor := function if function in self._after else moved.pop(0) if moved else None:
                self._compare(function, cases, self._before[function], self._after[successor])
                self.carried_on |= self._after[successor] if successor != function else set()
            else:
                unexplained.append(function)
        if unexplained or self._shrunk:
            self._find_heirs([*unexplained, *self._shrunk])

    def _compare(self, function: Test, missing: set[Test], before: set[Test], after: set[Test]) -> None:
        """Sort the missing cases of a test that still runs."""
        if len(after) >= len(before):
            return
        names = {(case.name, case.copy) for case in after}
        missing = {case for case in missing if (case.name, case.copy) not in names}
        reparametrised = self._edited and names - {(case.name, case.copy) for case in before}
        if not reparametrised:  # they are gone, unless another test has taken them over
            self._shrunk[function] = missing

    def _find_heirs(self, functions: list[Test]) -> None:
        dropped, heirs = self._dropped_names(), self._heirs()
        texts = {function: _tokens(self._old_text(function)) - dropped for function in functions}
        every = set().union(*(heir.tokens for heir in heirs))
        others = [self._old.definition(function, self._edited) for function in self._before]
        spread = Counter(token for each in others if each for token in _tokens(each.text))

        def share(tokens: set[str], found: set[str]) -> float:
            # What many tests have in common says little about any one of them, and neither does a number.
            weights = {token: (0.5 if token.isdecimal() else 1) / max(spread[token], 1) ** 0.5 for token in tokens}
            return sum(weights[token] for token in tokens & found) / sum(weights.values()) if tokens else 0

        for function, tokens in texts.items():
            cases = self._shrunk.get(function)
            roomy = (heir for heir in heirs if heir.room >= (len(cases) if cases else 1))
            best = max(roomy, key=lambda heir: share(tokens, heir.tokens), default=None)
            if best and share(tokens, best.tokens) >= (LIKE_SIBLING if cases else LIKE_ONE):
                best.room -= len(cases) if cases else 1
            elif cases:
                self.gone |= cases
            elif share(tokens, every) < LIKE_MANY:
                self.gone |= self._missing[function]

    def _old_text(self, function: Test) -> str:
        """Return a missing test's lines. For one whose name is generated, return all that its files have lost."""
        if found := self._old.definition(function, self._edited):
            return found.text
        if self._old.files_of(function) and not self._old.files_of(function) & self._edited:
            return ""
        return _only_in(self._old, self._new, {function.file} if function.file else self._edited)

    def _heirs(self) -> list[_Heir]:
        heirs = []
        for function, cases in self._after.items():
            new, old = (suite.definition(function, self._edited) for suite in (self._new, self._old))
            gained = len(cases) - len(self._before.get(function, ()))
            if cases & self.carried_on or not (gained > 0 or (new and old and new.text != old.text)):
                continue
            tokens = _tokens(new.text if new else "")
            for source in map(self._new.source, self._shared):  # its lines may have moved into a helper or a fixture
                tokens |= _tokens(source.text_of(tokens))
            if len(cases) > 1 or not new:  # its cases may be in a table outside it
                tokens |= self._added_to(function.file)
            heirs.append(_Heir(tokens, max(gained, 0)))
        return heirs

    def _tokens_added_to(self, file: str) -> set[str]:
        return _tokens(_only_in(self._new, self._old, {file} & self._edited if file else self._edited))

    def _dropped_names(self) -> set[str]:
        """Return the names that the change has taken out of the code, which a renamed test cannot have any more."""
        code = self._change.touched(Role.CODE)
        old, new = (_tokens("\n".join(map(suite.tree.text, code))) for suite in (self._old, self._new))
        return {token for token in old - new if not token.isdecimal()}


def _by_function(tests: Iterable[Test]) -> dict[Test, set[Test]]:
    found: dict[Test, set[Test]] = {}
    for test in tests:
        found.setdefault(test.function, set()).add(test)
    return found


def _title(function: Test) -> str:
    """Return a test's name without the groups or modules that it is in."""
    return re.split(" > |::", function.name)[-1] or function.file.rpartition("/")[2]


def _tokens(text: str) -> set[str]:
    return set(_TOKEN.findall(_COMMENT.sub("", text))) - _BOILERPLATE


def _only_in(one: Suite, other: Suite, paths: Collection[str]) -> str:
    """Return the lines of these files that one commit has, and the other has not."""
    return "\n".join(
        line
        for path in paths
        for line in set(one.tree.text(path).splitlines()) - set(other.tree.text(path).splitlines())
    )
