"""Reads from the forge all that speaks for and against merging a pull request."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatchcase

from subsched_dagster.forges.base import CiCheck
from subsched_dagster.forges.remarks import Remark, asks_for_something, command_in, split_by_home
from subsched_dagster.lifecycle.merging import clearance_of
from subsched_dagster.lifecycle.pull_request import Clearance, Objection, PullRequest
from subsched_dagster.lifecycle.sight import digest_of
from subsched_dagster.lifecycle.stacks import is_stack_branch
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.store.looks import Looks
from subsched_dagster.text import one_line

CI_START = timedelta(minutes=2)
"""How long after a push a check may still be missing."""
CI_PATIENCE = timedelta(hours=3)
"""How long a pending check is waited for."""
_CI_FILES = (
    *(".github/workflows", ".gitea/workflows", ".forgejo/workflows", ".circleci", ".woodpecker", ".woodpecker.yml"),
    *(".woodpecker.yaml", ".drone.yml", ".buildkite", ".travis.yml", "Jenkinsfile"),
)
_CONDITION = re.compile(r"\b(but|before|once|after|if|unless|provided|assuming|please|first|except)\b|\?", re.I)
_NOT_GREEN = {
    "failed": "its CI has failed",
    "needs_action": "its CI waits for a person",
    "unreadable": "the token cannot read all its CI",
    "void": "its CI has ended without a result",
}


def read_clearance(project: Project, task: Task) -> tuple[Clearance, PullRequest]:
    """Return the clearance of the task's stored head, and its pull request as it is now. What is said is read last."""
    assert task.pr
    forge, head, before = project.forge, task.pr.head, clearance_of(task)
    checks = forge.ci.of(head)
    on_issue = forge.people.remarks(int(task.key), reviews=False)
    said = forge.people.remarks(task.pr.number, reviews=True)
    old, new = split_by_home(said, Looks(project.store, project.name).since)
    stances = {each.author: each for each in said if each.verdict and each.by in ("writer", "bot")}.values()
    approving = [each for each in stances if each.verdict == "approves" and each.by == "writer"]
    box = forge.merger.box(task.pr, len(approving))
    obstacle, is_passing = (
        _of_the_pull_request(project, task, box.pr, is_draft=box.is_draft)
        or _unanswered(task, new)
        or _of_ci(project, task, checks)
        or (box.blocked, False)
    )
    results = sorted((each.name, each.state) for each in checks)
    sight = digest_of(([each.name for each in stances], results, project.settings.merge.method))
    refusal = before.refusal if before and before.sight == sight else ""
    if before and before.enqueued and not box.is_enqueued and box.pr.state == "open":
        refusal = "it was taken out of the merge queue"
    clearance = Clearance(
        head=head,
        approved=any(task.is_same_change(each.commit) for each in approving),
        obstacle=obstacle,
        is_passing=is_passing,
        objections=(*_objections(task, list(stances), on_issue), *_forgotten(task, old)),
        withdrawn=_withdrawn(task, [*said, *on_issue]),
        has_ci=bool(checks),
        sight=sight,
        refusal=refusal,
        enqueued=box.is_enqueued,
    )
    return clearance, box.pr


def _of_the_pull_request(project: Project, task: Task, pr: PullRequest, *, is_draft: bool) -> tuple[str, bool] | None:
    assert task.pr
    if pr.state != "open" or pr.head != task.pr.head:
        return "it has just changed", True
    if is_draft:
        return "it is a draft", False
    if not goes_to_the_base(project, task, pr):
        return f"it is aimed at {one_line(pr.base)}, so only a person merges it", False
    return None


def goes_to_the_base(project: Project, task: Task, pr: PullRequest) -> bool:
    """Say whether a pull request is aimed at the base branch, or at the stack that it was built on."""
    is_stacked = bool(task.stack) and is_stack_branch(pr.base, task.branch_prefix)
    return is_stacked or pr.base == project.forge.host.base_name


def _unanswered(task: Task, said: Sequence[Remark]) -> tuple[str, bool] | None:
    """Find a comment that the next poll will act on."""
    first = next(_unheard(task, said), None)
    return (f"a comment by {one_line(first.author)} has no answer yet", True) if first else None


def _forgotten(task: Task, said: Sequence[Remark]) -> Iterator[Objection]:
    """Yield the comments that an earlier home has heard. No poll acts on those, and only a person can judge them."""
    for each in _unheard(task, said):
        words = f"{one_line(each.author)} has made an older comment, and there is no record of what was done about it"
        yield Objection(name=each.name, words=words, at=each.at)


def _unheard(task: Task, said: Sequence[Remark]) -> Iterator[Remark]:
    assert task.pr
    new = (each for each in said if each.name not in task.followup.heard)
    return (each for each in new if each.asks(task.pr.author) or _is_order(each))


def _is_order(remark: Remark) -> bool:
    command = command_in(remark.text) if remark.by == "writer" else None
    return command is not None and command.verb != "merge"


def _objections(task: Task, stances: Sequence[Remark], on_issue: Sequence[Remark]) -> Iterator[Objection]:
    """Yield the reviews that want something, and what the issue has got since an agent read it."""
    from subsched_dagster.forges.markup import visible  # a manifest's train has no use for the Markdown parser

    for each in stances:
        if each.verdict == "objects":
            yield Objection(name=each.name, words=f"{one_line(each.author)} has asked for changes", at=each.at)
        elif _CONDITION.search(each.text) and each.name not in task.followup.heard:
            words = f'{one_line(each.author)} has approved with a reservation ("{one_line(each.text, 120)}")'
            yield Objection(name=each.name, words=words, at=each.at)
    for each in _unheard(task, on_issue):
        if each.by == "writer" and each.text not in task.text.comments:
            words = f"{one_line(each.author)} has commented on the issue since the agent read it"
            yield Objection(name=each.name, words=words, at=each.at)
    text = (visible(task.spec.title) or task.name, visible(task.spec.body))
    if task.brief and text != (task.brief.title, task.brief.body):
        yield Objection(name=f"text:{digest_of(text)}", words="the issue has been edited since the agent read it")


def _withdrawn(task: Task, said: Sequence[Remark]) -> str | None:
    name = task.approvals.merge.comment if task.approvals.merge else None
    command = next((command_in(each.text) for each in said if each.name == name), None)
    return None if command and command.verb == "merge" and not asks_for_something(command.rest) else name


def _of_ci(project: Project, task: Task, checks: Sequence[CiCheck]) -> tuple[str, bool] | None:
    """Every check counts, whether or not the base requires it."""
    assert task.pr
    base, (is_starting, is_patient) = project.forge.host.base_name, phase(task, datetime.now(UTC))
    for state, words in _NOT_GREEN.items():
        if names := [check.name for check in checks if check.state == state]:
            return f"{words} ({one_line(', '.join(names))})", False
    if any(check.state == "pending" for check in checks):
        return "its CI is running", is_patient
    if missing := unreported(project.forge.ci.required(base), checks):
        return f"a required check has not reported ({one_line(', '.join(missing))})", is_starting
    if not checks and is_starting and _has_ci(project, task.pr.head, base):
        return "its CI has yet to start", True
    return None


def phase(task: Task, now: datetime) -> tuple[bool, bool]:
    """Return whether CI may still be starting, and whether it is still waited for."""
    age = now - (task.followup.pushed_at or now - CI_PATIENCE)
    return age < CI_START, age < CI_PATIENCE


def unreported(required: Sequence[str], checks: Sequence[CiCheck]) -> list[str]:
    """Return the required names, which are globs, that no check has."""
    return [name for name in required if not any(fnmatchcase(check.name, name) for check in checks)]


def _has_ci(project: Project, head: str, base: str) -> bool:
    if project.settings.execution.ci_monitoring:
        return True
    return bool(project.repository.git.attempt("ls-tree", head, "--", *_CI_FILES).stdout or project.forge.ci.of(base))
