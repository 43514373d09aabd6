"""Opens the pull request that takes back a landing which has left the base red. A person merges it."""

from subsched_dagster.errors import SubschedError
from subsched_dagster.forges.rendering import as_text
from subsched_dagster.project import Project
from subsched_dagster.text import inert, one_line
from subsched_dagster.workspace import history


def propose_revert(project: Project) -> str:
    """Return the address of the revert's pull request, and open that if there is none."""
    with project.store.read() as ledger:
        stop = ledger.project(project.name).merging.stop
    if not (stop and stop.keys):
        raise SubschedError("no landing has left the base red, so there is nothing to revert")
    base = project.forge.host.fetch_base()
    tasks, tip = [project.task(key) for key in stop.keys], base.commit
    for task in reversed(tasks):
        assert task.pr
        if not (before := task.commits.base or project.repository.fork_point(task.pr.head, f"{task.pr.merge_commit}^")):
            raise SubschedError(f"what {task.name} was built on is not known; revert it on the forge")
        try:
            tree = history.merged_tree(project.repository, tip, before, since=task.pr.head)
        except history.Conflict as conflict:
            raise SubschedError(f"the revert of {task.name} {conflict}; revert it by hand") from None
        message = inert(
            f'Revert "{one_line(task.title or task.spec.title)}"\n\nIt was pull request {task.pr.number}.\n'
        )
        tip = project.repository.git("commit-tree", tree, "-p", tip, stdin=message)
    if project.repository.tree(tip) == project.repository.tree(base.commit):
        raise SubschedError(f"{base.name} no longer has those changes; `subsched merge --resume` goes on")
    pulls = [task.pr for task in tasks if task.pr]
    names = ", ".join(f"#{pr.number}" for pr in pulls)
    issues = ", ".join(task.name for task in tasks)
    body = f"Reverts {names}, the work on {issues}. After that merge, {as_text(stop.reason)}.\n\nThis is not gated."
    branch = f"{project.settings.forge.pull_requests.branch_prefix}revert-{pulls[-1].number}"
    url = project.forge.host.propose(branch, project.seal.on(tip, [base.commit]), f"Revert {names}", body).url
    with project.store.write() as ledger:
        if now := (state := ledger.project(project.name)).merging.stop:
            ledger.put_project(
                state.with_merging(stop=now.but(revert_url=url, revert_asked=False, revert_problem=None))
            )
        ledger.record(project.name, "revert_opened", f"the revert is open: {url}")
    return url
