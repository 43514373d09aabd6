"""Finds the changes that make a batch fail, in few gates. It knows nothing of git."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Generic, NamedTuple, TypeVar

Change = TypeVar("Change")


class RedBase(Exception):
    """The gate fails with no change at all."""


class Culprit(NamedTuple, Generic[Change]):
    change: Change
    ahead: list[Change]
    """These pass together, and fail with it."""


def allowance(size: int) -> int:
    """Return how many gates one culprit may cost in a batch of this size."""
    return 2 * math.ceil(math.log2(size)) if size else 0


def sort_out(
    batch: Sequence[Change],
    passes: Callable[[Sequence[Change]], bool],
    couple: Callable[[Sequence[Change]], list[Change]],
) -> tuple[list[Change], list[Culprit[Change]]]:
    """Return the changes that pass together, and the culprits. Of two that clash, the later one is the culprit.

    `couple` drops the changes that cannot go without one that was taken out. `passes` is asked twice about some.
    """
    left, good, culprits = list(batch), 0, list[Culprit[Change]]()
    while len(left) > good and not passes(left):
        if culprits and not good and not passes([]):
            raise RedBase
        bad = len(left)
        while bad - good > 1:
            middle = _split(good, bad)
            good, bad = (middle, bad) if passes(left[:middle]) else (good, middle)
        culprits.append(Culprit(left[good], left[:good]))
        left = couple([*left[:good], *left[bad:]])
    if not left and not passes([]):
        raise RedBase
    return left, culprits


def _split(good: int, bad: int) -> int:
    """Choose a length between two. It leans late, as a late culprit has more partners to tell apart afterwards."""
    weights = list(accumulate(range(good + 1, bad + 1)))
    return good + 1 + min(range(len(weights) - 1), key=lambda place: abs(2 * weights[place] - weights[-1]))


def narrowed(suspects: Sequence[Change], fails_after: Callable[[Change], bool | None]) -> Sequence[Change]:
    """Narrow down the first suspect after which a culprit fails. It fails after the last. None ends the search."""
    while len(suspects) > 1:
        half = len(suspects) // 2
        if (fails := fails_after(suspects[half - 1])) is None:
            break
        suspects = suspects[:half] if fails else suspects[half:]
    return suspects
