"""The `dependencies` and `waves` sections of `subsched.yaml`."""

import re
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from subsched_dagster.config.fields import REPO_SLUG, Label, Score, Section, listed

MAX_EDGES = 500_000
Barrier = Literal["strict", "adaptive", "eager"]


def normal_ref(typed: str) -> str:
    """Return a reference in its one spelling: `7`, `owner/repo#7` for another repository, or a manifest task's id."""
    if found := re.fullmatch(rf"(?:({REPO_SLUG})#|#)?0*([1-9]\d{{0,9}})", typed.strip(), re.ASCII):
        return f"{found[1]}#{found[2]}" if found[1] else found[2]
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", typed, re.ASCII) or typed.isdecimal():
        raise ValueError('expected an issue such as 7, "#7" or acme/lib#7, or a task\'s id')
    return typed


def is_issue_ref(ref: str) -> bool:
    return ref.isdecimal() or "#" in ref


Ref = Annotated[str, AfterValidator(normal_ref)]


def each_once(order: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(order)) < len(order):
        raise ValueError("list each task of the cycle once")
    return order


Orders = tuple[Annotated[tuple[Ref, ...], Field(min_length=1), AfterValidator(each_once)], ...]


def _issues_without_a_loop(fallbacks: dict[str, str]) -> dict[str, str]:
    if not all(key.isdecimal() for key in (*fallbacks, *fallbacks.values())):
        raise ValueError("expected this repository's issues, such as 7: 8; a manifest has fallback_task_id")
    return without_a_loop(fallbacks)


def without_a_loop(fallbacks: dict[str, str]) -> dict[str, str]:
    try:
        TopologicalSorter({key: [fallback] for key, fallback in fallbacks.items()}).prepare()
    except CycleError as error:
        raise ValueError(f"the fallbacks of {', '.join(error.args[1][1:])} form a loop, so none could start") from None
    return fallbacks


class Dependencies(Section):
    extra: dict[Ref, Annotated[tuple[Ref, ...], BeforeValidator(listed)]] = Field(default_factory=dict)
    """For a task, more that it waits for."""
    order: Orders = ()
    """For each cycle that should run all the same, all its tasks in the order to run them."""
    start: Literal["merged", "stacked"] = "merged"
    """With `stacked`, an issue starts on its blockers' open pull requests."""
    optional_label: Label = "ai-optional"
    """If an issue with this label fails, it is skipped and its dependents go on."""
    fallbacks: Annotated[dict[Ref, Ref], AfterValidator(_issues_without_a_loop)] = Field(default_factory=dict)
    """For an issue, the one that runs only if it fails, and then stands in for it."""


class Waves(Section):
    gate: Barrier | None = None
    """By default `adaptive` for a manifest's tasks and `eager` for issues."""
    max_added_tasks: Score = 100
    """Tasks that one manifest task may add, directly or through those that it adds."""

    def barrier_for(self, source: str) -> Barrier:
        return self.gate or ("eager" if source == "issue" else "adaptive")
