"""Checks a change before it is pushed: for credentials, closing keywords, protected paths, size and weakened tests."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from subsched_dagster.agents.providers import agent_secrets
from subsched_dagster.lifecycle.holds import HoldCode
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.sandbox.base import BLANK
from subsched_dagster.stages.context import Check
from subsched_dagster.text import one_line
from subsched_dagster.workspace.guards import TEXTS, Change, without_credentials

MAX_FILE_BYTES = 50 << 20  # where GitHub starts to warn
ADDRESS_FILES = (".gitmodules", ".lfsconfig")
GUARDS = {
    "closing_keywords": "No commit message closes an issue.",
    "credentials": "No commit, and none of the pull request's text, holds a credential.",
    "protected_paths": "The change leaves `protected_paths` and submodules alone, or the operator has approved it.",
    "size": "The change is within `max_diff_lines` and has no file over 50 MiB, or the operator has approved it.",
    "weakened_tests": "The tests are not weakened, or a draft will say so, or the operator has approved it.",
}


@dataclass(frozen=True)
class Objection:
    guard: str
    reason: str
    code: HoldCode = HoldCode.PROTECTED


def known_secrets(project: Project, task: Task) -> list[str]:
    """Return the operator's own credentials, which nothing that is published may hold."""
    return [*([project.forge.token] if task.is_issue else []), *agent_secrets(project.settings)]


def secret_blanker(project: Project) -> Callable[[str], str]:
    """Return a function that blanks the agents' secrets out of what is stored, such as a file's name."""
    return partial(without_credentials, secrets=agent_secrets(project.settings))


def objections(project: Project, task: Task) -> list[Objection]:
    """Return all that speaks against pushing the verified change. What cannot be approved comes first."""
    commits, settings = task.commits, project.settings
    assert commits.base
    assert commits.verified
    texts = [
        task.title,
        task.summary,
        task.last_summary,
        task.plan,
        *([task.review.summary, *task.review.findings] if task.review else []),
    ]
    change, found = Change(project.repository, commits.base, commits.verified, commits.theirs, texts), []
    holds_ours, looks_secret = change.find_credentials(known_secrets(project, task))
    if holds_ours:
        reason = f"its work holds one of your credentials, in {_listed(holds_ours)}; renew that one"
        found.append(Objection("credentials", reason, HoldCode.REJECTED))
    if keyword := change.closing_keyword():
        found.append(Objection("closing_keywords", f"a commit says {one_line(keyword)!r}", HoldCode.REJECTED))
    if task.waived:
        return found
    if places := {*looks_secret, *(TEXTS for text in texts if BLANK in text)}:
        reason = f"it has, or had, what looks like a credential, in {_listed(sorted(places))}"
        found.append(Objection("credentials", reason))
    if change.submodules:
        names = _listed(change.submodules)
        found.append(Objection("protected_paths", f"it adds, moves or removes the submodule pointer {names}"))
    if paths := change.touching(ADDRESS_FILES):
        found.append(Objection("protected_paths", f"it changes {' and '.join(paths)}, whose addresses are fetched"))
    if not _is_operators_command(project, task):
        if paths := change.touching(settings.protected_paths):
            found.append(Objection("protected_paths", f"it changes the protected {_listed(paths)}"))
        if change.lines > settings.max_diff_lines:
            found.append(Objection("size", f"it changes {change.lines:,} lines, past max_diff_lines"))
        if (size := change.largest_file()) > MAX_FILE_BYTES:
            found.append(Objection("size", f"it has a file of {size >> 20} MiB"))
        # A manifest task has no pull request that could be a draft.
        if task.evidence and task.weakened and (settings.verification.on_weakened == "hold" or not task.is_issue):
            found.append(Objection("weakened_tests", f"it weakens the tests ({task.evidence.reason})"))
    return found


def _listed(names: list[str]) -> str:
    return one_line(", ".join(names), 300)


def _is_operators_command(project: Project, task: Task) -> bool:
    """Whether it is a shell task that no agent can have written, by way of `.ai/new-tasks.json`."""
    if task.spec.command is None or not (origin := task.spec.origin):
        return task.spec.command is not None
    with project.store.read() as ledger:
        kin = [each for each in ledger.tasks(project.name).values() if origin in (each.key, each.spec.origin)]
    return all(each.spec.command is not None for each in kin if each.added)


def as_checks(found: list[Objection]) -> list[Check]:
    reasons = {objection.guard: objection.reason for objection in reversed(found)}
    return [Check(guard, guard not in reasons, {"finding": reasons.get(guard)}) for guard in GUARDS]
