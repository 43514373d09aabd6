"""Checks before an agent is called that its work could be published, and pauses the project if none could."""

from datetime import datetime, timedelta

from subsched_dagster.errors import Unpushable
from subsched_dagster.lifecycle import working
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.scheduling.project_state import Pause
from subsched_dagster.stages.context import Result

_MEMO = "pushable"
_HOLDS_FOR = timedelta(minutes=30)


def check_pushable(project: Project, task: Task) -> None:
    """Raise `Unpushable` if the forge or the signing key would refuse the task's work."""
    if not (task.is_issue and project.settings.forge.completion.create_pr):
        if project.checkout.identity.signing is not None:
            project.seal.sample()
        return
    checked = f"{project.seal.digest} {project.settings.forge.pull_requests.branch_prefix}"
    with project.store.read() as ledger:
        what, _, at = (ledger.memo(_MEMO, project=project.name) or "").rpartition(" ")
    if what != checked or not timedelta() <= ledger.now - datetime.fromisoformat(at) < _HOLDS_FOR:
        project.forge.check_push()
        with project.store.write() as ledger:
            ledger.put_memo(_MEMO, f"{checked} {ledger.now.isoformat()}", project=project.name)


def paused(project: Project, error: Unpushable) -> Result:
    """Return the result that leaves the task as it is, with any gated commit, and pauses the project."""
    with project.store.write() as ledger:
        ledger.put_memo(_MEMO, "", project=project.name)
    pause = Pause(reason=f"paused, because no work could be published: {error}", for_pushes=True)
    return Result(working.unpushable, pause=pause, spends_runtime=False)
