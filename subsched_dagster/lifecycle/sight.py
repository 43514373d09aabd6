"""A digest of what a person was shown, with which a later command proves that it still means the same thing."""

import hashlib

from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle.task import Task


class Outdated(SubschedError):
    """The command refers to a state that has since changed."""


def digest_of(shown: object) -> str:
    return hashlib.sha256(ascii(shown).encode()).hexdigest()[:20]


def sight_of(task: Task) -> str:
    """Return the digest of all that a decision on the task rests on. Work that merely goes on leaves it the same."""
    waiting = None
    if (hold := task.hold) and not hold.until:
        heads = [each.head for each in task.contest.candidates] if task.contest else []
        waiting = (
            hold.model_dump_json(),
            task.plan,
            task.commits.verified,
            task.commits.patch,
            task.spec.digest,
            heads,
        )
    return digest_of((task.complete, task.cancellation, len(task.rounds), waiting))


def check_sight(seen: str | None, now: str, subject: str) -> None:
    """Refuse a command that was given on seeing something else. A command that saw nothing passes."""
    if seen is not None and seen != now:
        raise Outdated(f"{subject} has changed since you saw it, so nothing was done; look at it again")
