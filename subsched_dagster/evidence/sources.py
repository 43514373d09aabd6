"""Finds a test's own lines in its file, in any language, by its name and their indentation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from subsched_dagster.evidence.runs import Test

_START = re.compile(
    r"""(?:pub |async )*(?:def|func|fn) (?P<name>\w+)"""
    r"""|(?:await )?(?:t\.)?(?:x?test|x?it|specify)(?:\.\w+)*\(\s*(?P<quote>['"`])(?P<title>.{1,300}?)(?P=quote)"""
)
_CLOSER = (")", "]", "}", '"""', "'''")
_MAX_LINES = 2000


@dataclass(frozen=True)
class Definition:
    name: str
    line: int
    text: str
    """With its decorators, and without its name."""


class Source:
    def __init__(self, text: str) -> None:
        self._lines = text.splitlines()
        self._definitions: dict[str, list[Definition]] = {}
        for definition in _definitions(self._lines):
            self._definitions.setdefault(definition.name, []).append(definition)

    def find(self, test: Test) -> Definition | None:
        """Return a test's definition. A runner may put the names of its groups before its own."""
        name = test.function.name
        endings = [name, *(name[gap.end() :] for gap in re.finditer(" |::", name[:1000]))]
        found = next((self._definitions[each] for each in endings if each in self._definitions), [])
        if len(found) > 1 and (group := re.split("::| > ", test.group)[-1]):
            opening = re.compile(rf"""(class |['"`]){re.escape(group)}\b""")
            start = next((number for number, line in enumerate(self._lines) if opening.search(line)), 0)
            found = [each for each in found if each.line >= start] or found
        return found[0] if found else None

    def text_of(self, names: set[str]) -> str:
        """Return the definitions that have any of these names."""
        return "\n".join(each.text for name in names & self._definitions.keys() for each in self._definitions[name])


def _definitions(lines: list[str]) -> Iterator[Definition]:
    for number, line in enumerate(lines):
        if not (found := _START.match(line.lstrip())):
            continue
        depth, start, end = _depth(line), number, number + 1
        for above in range(number - 1, max(number - _MAX_LINES, -1), -1):
            text = lines[above].lstrip()
            if _depth(lines[above]) == depth and text.startswith(("@", "#[")):
                start = above
            elif text and _depth(lines[above]) <= depth and not text.startswith((")", "]")):
                break
        for below in lines[end : end + _MAX_LINES]:
            if below.strip() and _depth(below) <= depth and not below.lstrip().startswith(_CLOSER):
                break
            end += 1
        own = [*lines[start:number], line.lstrip()[found.end() :], *lines[number + 1 : end]]
        yield Definition(found["name"] or found["title"].replace("\\", ""), number, "\n".join(own).strip())


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())
