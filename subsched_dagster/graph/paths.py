"""Tells whether two paths, each a file, a folder or a glob, may name the same file."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache

# A bracket is no wildcard here, because it is nearly always part of a name, as in `app/[id]/page.tsx`.
_WILDCARD = re.compile(r"[*?]")


def overlap(one: str, other: str) -> bool:
    """Return whether two paths may name the same file.

    A name without an extension may be a folder. Two globs overlap unless their fixed parts rule it out.
    """
    left, right = one.rstrip("/").split("/"), other.rstrip("/").split("/")
    for a, b in zip(left, right, strict=False):
        if "**" in (a, b):
            return _may_be_folder(one) or _may_be_folder(other) or _may_match(left[-1], right[-1])
        if not _may_match(a, b):
            return False
    shorter = one if len(left) < len(right) else other
    return len(left) == len(right) or not _has_extension(shorter)


def _may_be_folder(path: str) -> bool:
    return "**" not in path and not _WILDCARD.search(path.rpartition("/")[2]) and not _has_extension(path)


def _has_extension(path: str) -> bool:
    return "." in path.rpartition("/")[2][1:]


def _may_match(a: str, b: str) -> bool:
    """Return whether two path segments, which may have wildcards, can match the same name."""
    if not _WILDCARD.search(a):
        return fnmatchcase(a, b.replace("[", "[[]"))
    if not _WILDCARD.search(b):
        return fnmatchcase(b, a.replace("[", "[[]"))
    (a_start, *_, a_end), (b_start, *_, b_end) = _WILDCARD.split(a), _WILDCARD.split(b)
    return (a_start.startswith(b_start) or b_start.startswith(a_start)) and (
        a_end.endswith(b_end) or b_end.endswith(a_end)
    )


class PathIndex:
    """Finds the stored patterns that overlap a given one, without comparing it with each of them."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for pattern in patterns:
            self._by_stem[_stem(pattern)].append(pattern)
        self._stems = sorted(self._by_stem)
        self.overlapping = cache(self._overlapping)

    def nested(self) -> set[str]:
        """Return every pattern that overlaps another, and perhaps some that do not."""
        stems = {stem for stem, patterns in self._by_stem.items() if len(patterns) > 1}
        above = None
        for stem in self._stems:  # sorted, so a folder comes just before all that is beneath it
            if above is not None and stem.startswith(above):
                stems |= {above, stem}
            else:
                above = stem
        return {pattern for stem in stems for pattern in self._by_stem[stem]}

    def _overlapping(self, pattern: str) -> list[str]:
        plain = not _WILDCARD.search(pattern)
        return [
            other
            for stem in self._related(_stem(pattern))
            for other in self._by_stem.get(stem, ())
            if (plain and not _WILDCARD.search(other)) or overlap(pattern, other)
        ]

    def _related(self, stem: str) -> Iterator[str]:
        """Yield the folders above a stem, and then the stored stems at or beneath it."""
        above = stem
        while above:
            above = above[: above.rfind("/", 0, -1) + 1]
            yield above
        index = bisect_left(self._stems, stem)
        while index < len(self._stems) and self._stems[index].startswith(stem):
            yield self._stems[index]
            index += 1


def _stem(pattern: str) -> str:
    """Return a pattern's whole segments before its first wildcard, ending in a slash."""
    if wildcard := _WILDCARD.search(pattern):
        return pattern[: pattern.rfind("/", 0, wildcard.start()) + 1]
    return pattern.rstrip("/") + "/"
