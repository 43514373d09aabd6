"""Checks that the work of a task's delivered blockers is still in its base."""

from collections.abc import Iterator, Mapping

from subsched_dagster.errors import SubschedError
from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle.stacks import is_stack_branch
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.text import display, one_line
from subsched_dagster.workspace import history
from subsched_dagster.workspace.repository import Repository

FORMER_TIPS = "refs/integrated"
"""Where the integration branch's tips are kept once it has been merged and started again."""


class BlockersLost(SubschedError):
    def __init__(self, base: Base, commits: Mapping[str, str]) -> None:
        named = one_line(", ".join(f"{display(key)} (commit {commit[:12]})" for key, commit in commits.items()), 300)
        super().__init__(
            f"{base.name} lacks the work of its blocker {named}, which `subsched checkout` has; "
            "merge that into the branch first, or the task goes on without it"
        )
        self.keys = tuple(commits)


def check_blockers(project: Project, task: Task, base: Base) -> None:
    """Raise `BlockersLost` if a person has deleted or rewound the base, or merged a blocker into another branch."""
    lost = {}
    for blocker in _delivered_blockers(project, task):
        work = blocker.commits.head
        # A pull request that a person changed may have been merged with other lines than ours.
        pr = blocker.pr
        if blocker.is_issue and not (pr and pr.head == work and not is_stack_branch(pr.base, blocker.branch_prefix)):
            continue
        if work and blocker.key not in task.lost_blockers and not is_in(project.repository, base.commit, work):
            lost[blocker.key] = work
    if lost:
        raise BlockersLost(base, lost)


def is_in(repository: Repository, tip: str, work: str) -> bool:
    """Whether delivered work has reached `tip`, by itself or within a whole branch that was squashed."""
    if repository.descends(tip, work) or not repository.git.resolve(work):  # what is unknown here cannot be missed
        return True
    branches = repository.git("for-each-ref", "--format=%(objectname)", "--contains", work, FORMER_TIPS).split()
    return any(history.has_landed(repository, tip, each) for each in (*branches, work))


def _delivered_blockers(project: Project, task: Task) -> Iterator[Task]:
    """Yield the blockers that have delivered work. For one that delivered none, its fallback and blockers count."""
    extra, seen = project.settings.dependencies.extra, set()
    pending = [*task.spec.depends_on, *extra.get(task.key, ())]
    while pending:
        if (key := pending.pop()) in seen:
            continue
        seen.add(key)
        with project.store.read() as ledger:
            blocker = ledger.find_task(project.name, key)
        if not blocker or blocker.spec.source != task.spec.source:
            continue
        if blocker.complete and blocker.commits.head:
            yield blocker
        elif blocker.complete or blocker.failed:
            pending += [*blocker.spec.depends_on, *extra.get(key, ())]
            pending += [blocker.spec.policy.fallback] if blocker.replaced and blocker.spec.policy.fallback else []
