"""The operator's answers and orders: pause, resume, cancel, resolve, approve and pick."""

from subsched_dagster.config.forge import Selection
from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle import steering
from subsched_dagster.operations.identity import identity_in
from subsched_dagster.project import Project
from subsched_dagster.scheduling.grant import selects
from subsched_dagster.scheduling.project_state import Pause


def pause(project: Project) -> None:
    with project.store.write() as ledger:
        state = ledger.project(project.name)
        if not state.paused or state.paused.except_for:
            ledger.put_project(state.but(paused=Pause(reason="the project is paused")))
            ledger.record(project.name, "paused", "paused; running work goes on")


def resume(project: Project, only: str | None = None) -> None:
    """End the pause. With `only`, let just that task run, and end the pause once it is complete."""
    with project.store.write() as ledger:
        state = ledger.project(project.name)
        if only is None:
            if state.paused:
                # The remedy for refused pushes may be in the checkout's git config.
                is_new = state.paused.for_pushes and state.git_dir.is_dir()
                ledger.put_project(
                    state.but(paused=None, identity=identity_in(state.root) if is_new else state.identity)
                )
                ledger.record(project.name, "resumed", "resumed")
            return
        if (task := ledger.task(project.name, only)).complete:
            raise SubschedError(f"{task.name} is complete, so it can mend nothing")
        output = state.paused.output if state.paused else ""
        pause = Pause(reason=f"paused until {task.name} is complete", output=output, except_for=only)
        ledger.put_project(state.but(paused=pause))
        ledger.record(project.name, "resumed", pause.reason)


def cancel(project: Project, key: str) -> None:
    with project.store.write() as ledger:
        move = steering.cancel(task := ledger.task(project.name, key), "by the operator")
        if stand_in := ledger.stand_in(task):
            raise SubschedError(f"{task.name} has failed, and its fallback {stand_in.name} has taken over")
        if not task.cancelled:
            ledger.apply(move)


def uncancel(project: Project, key: str) -> str:
    """End a cancellation, and say where that leaves the task."""
    with project.store.write() as ledger:
        move = steering.uncancel(ledger.task(project.name, key), project.settings)
        task = ledger.apply(move)
    return f"{task.name} is no longer cancelled, but {move.message}" if task.hold else f"{task.name} is queued again."


def resolve(project: Project, key: str, note: str | None, *, dry_run: bool = False) -> None:
    with project.store.write() as ledger:
        task = ledger.task(project.name, key)
        if stand_in := ledger.stand_in(task):
            raise SubschedError(f"{task.name} is not run again, because its fallback {stand_in.name} has taken over")
        move = steering.resolve(task, (note or "").strip() or None)
        if not dry_run:
            ledger.apply(move)


def rediscover(project: Project, selection: Selection) -> None:
    """Have the selected issues worked on although a pull request was merged for them before they were queued."""
    with project.store.write() as ledger:
        for task in ledger.tasks(project.name).values():
            if task.is_issue and selects(selection, task) and not (task.begun or task.under_way):
                ledger.save(task.following(rediscovered=True))


def pick(project: Project, key: str, slot: int) -> None:
    with project.store.write() as ledger:
        ledger.apply(steering.pick(ledger.task(project.name, key), slot, project.settings))


def approve(project: Project, key: str) -> None:
    with project.store.write() as ledger:
        ledger.apply(steering.approve(ledger.task(project.name, key)))
