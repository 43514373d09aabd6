"""Gets the integration branch ready for a manifest's tasks."""

from collections.abc import Iterator

from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import BranchMoved
from subsched_dagster.forges.local import BRANCH, REF, IntegrationBranch, fetch_from_checkout, start_integration_branch
from subsched_dagster.project import Project
from subsched_dagster.stages.branches.delivered import FORMER_TIPS, is_in
from subsched_dagster.workspace import history
from subsched_dagster.workspace.git import Git
from subsched_dagster.workspace.pointers import uses_lfs


def prepare_integration_branch(project: Project) -> Iterator[str]:
    """Start the branch at the checkout's HEAD, and again once it has been merged. Yield notices for the operator."""
    checkout = Git(project.checkout.root, as_operator=True)
    tip, head = checkout.resolve(REF), checkout.resolve("HEAD")
    start_integration_branch(project.checkout.root)
    if head and tip is None:
        yield from _after_deletion(project, head)
    elif head and tip and checkout.attempt("merge-base", "--is-ancestor", head, tip).returncode:
        yield _catch_up(project, head)
    yield from _fetch_contents(project, checkout)


def _fetch_contents(project: Project, checkout: Git) -> Iterator[str]:
    """Fetch the submodules and Git LFS files now. A manifest's run worker has no network, and sees no other folder."""
    if not (checkout.attempt("ls-tree", REF, ".gitmodules").stdout or uses_lfs(checkout, REF)):
        return
    branch = IntegrationBranch(project.checkout, project.repository)
    tip = branch.fetch_base().commit
    if lack := project.repository.contents.try_fetch(branch.source, tip, tip):
        yield f"{BRANCH} cannot be checked out: {lack}"


def _after_deletion(project: Project, head: str) -> Iterator[str]:
    """Yield a notice if the branch was deleted with unmerged work.

    The operator may have meant to discard that work, so it is not brought back.
    """
    with project.store.read() as ledger:
        tasks = ledger.tasks(project.name).values()
    delivered = [
        (task.finished_at, task.commits.head)
        for task in tasks
        if task.complete and not task.is_issue and task.finished_at and task.commits.head
    ]
    if not delivered or not project.repository.git.resolve(last := max(delivered)[1]):
        return
    if is_in(project.repository, fetch_from_checkout(project.checkout, project.repository, head), last):
        project.repository.keep(f"{FORMER_TIPS}/{last}", last)
    else:
        yield (
            f"{BRANCH} was deleted unmerged, and starts again at HEAD. A task that needs the earlier work will wait "
            f"for you. To have it back: git fetch --force {project.repository.path} {last}:{BRANCH}"
        )


def _catch_up(project: Project, head: str) -> str:
    """Move the branch to HEAD if HEAD has all of its work, and say what was done."""
    repository, forge = project.repository, IntegrationBranch(project.checkout, project.repository)
    tip = forge.fetch_base().commit
    if not history.has_landed(repository, fetch_from_checkout(project.checkout, project.repository, head), tip):
        return (
            f"{BRANCH} has unmerged work, or work that was edited as it was merged, so tasks build on it and not on "
            "HEAD's newer commits. Merge the two, or delete the branch to start at HEAD."
        )
    repository.keep(f"{FORMER_TIPS}/{tip}", tip)
    try:
        forge.move(tip, head)
    except (BranchMoved, Outage) as error:
        return f"Tasks do not build on HEAD's newer commits: {error}"
    return f"HEAD has all of {BRANCH}, which starts again there."
