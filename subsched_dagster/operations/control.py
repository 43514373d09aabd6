"""The operator's answers and orders. Each returns what it has changed, in words.

`seen` is the digest of the task or the pause as a form showed it. The order is refused if that has changed since.
"""

from subsched_dagster.config.forge import Selection
from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle import steering
from subsched_dagster.lifecycle.holds import NEED_A_NOTE, HoldCode
from subsched_dagster.lifecycle.sight import check_sight, digest_of, sight_of
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.operations.identity import identity_in
from subsched_dagster.project import Project
from subsched_dagster.scheduling.grant import selects
from subsched_dagster.scheduling.project_state import Pause
from subsched_dagster.store.ledger import Ledger

_APPROVED = {HoldCode.PLAN_APPROVAL: "Its plan", HoldCode.PROTECTED: "Its change", HoldCode.UNTRUSTED: "Its text"}


def pause(project: Project) -> str:
    with project.store.write() as ledger:
        state = ledger.project(project.name)
        if state.paused and not state.paused.except_for:
            return f"{project.name} was paused already. Running work goes on."
        ledger.put_project(state.but(paused=Pause(reason="the project is paused")))
        ledger.record(project.name, "paused", "paused; running work goes on")
    return f"Paused {project.name}. Running work goes on."


def resume(project: Project, only: str | None = None, seen: str | None = None) -> str:
    """End the pause. With `only`, let just that task run, and end the pause once it is complete."""
    with project.store.write() as ledger:
        state = ledger.project(project.name)
        check_sight(seen, digest_of(state.paused), f"the pause of {project.name}")
        if only is None:
            if not state.paused:
                return f"{project.name} was not paused."
            # The remedy for refused pushes may be in the checkout's git config.
            is_new = state.paused.for_pushes and state.git_dir.is_dir()
            ledger.put_project(state.but(paused=None, identity=identity_in(state.root) if is_new else state.identity))
            ledger.record(project.name, "resumed", "resumed")
            return f"Resumed {project.name}."
        if (task := ledger.task(project.name, only)).complete:
            raise SubschedError(f"{task.name} is complete, so it can mend nothing")
        output = state.paused.output if state.paused else ""
        pause = Pause(reason=f"paused until {task.name} is complete", output=output, except_for=only)
        ledger.put_project(state.but(paused=pause))
        ledger.record(project.name, "resumed", pause.reason)
    return f"Only {task.name} may run until it is complete."


def cancel(project: Project, key: str, seen: str | None = None) -> str:
    with project.store.write() as ledger:
        move = steering.cancel(task := _as_seen(ledger, project, key, seen), "by the operator")
        if stand_in := ledger.stand_in(task):
            raise SubschedError(f"{task.name} has failed, and its fallback {stand_in.name} has taken over")
        if task.cancelled:
            return f"{task.name} is cancelled already."
        ledger.apply(move)
    return f"{task.name} is cancelled. `subsched checkout {key}` shows any work done."


def uncancel(project: Project, key: str, seen: str | None = None) -> str:
    with project.store.write() as ledger:
        move = steering.uncancel(_as_seen(ledger, project, key, seen), project.settings)
        task = ledger.apply(move)
    return f"{task.name} is no longer cancelled, but {move.message}" if task.hold else f"{task.name} is queued again."


def resolve(project: Project, key: str, note: str | None, seen: str | None = None, *, dry_run: bool = False) -> str:
    with project.store.write() as ledger:
        task = _as_seen(ledger, project, key, seen)
        if stand_in := ledger.stand_in(task):
            raise SubschedError(f"{task.name} is not run again, because its fallback {stand_in.name} has taken over")
        move = steering.resolve(task, note := (note or "").strip() or None)
        if dry_run:
            return f"{task.name} would be queued again."
        ledger.apply(move)
    if task.hold_code in NEED_A_NOTE:
        return f"{task.name} is queued again. Its work goes back to the agent, with your note."
    return f"{task.name} is queued again." + (" The agent gets your note." if note and not task.spec.command else "")


def rediscover(project: Project, selection: Selection) -> None:
    """Have the selected issues worked on although a pull request was merged for them before they were queued."""
    with project.store.write() as ledger:
        for task in ledger.tasks(project.name).values():
            if task.is_issue and selects(selection, task) and not (task.begun or task.under_way):
                ledger.save(task.following(rediscovered=True))


def pick(project: Project, key: str, slot: int, seen: str | None = None) -> str:
    with project.store.write() as ledger:
        task = ledger.apply(steering.pick(_as_seen(ledger, project, key, seen), slot, project.settings))
    return f"Slot {slot} wins. {task.name} is queued, to be gated and delivered."


def approve(project: Project, key: str, seen: str | None = None) -> str:
    with project.store.write() as ledger:
        ledger.apply(steering.approve(task := _as_seen(ledger, project, key, seen)))
    assert task.hold
    return f"{task.name} is approved. {_APPROVED[task.hold.code]} goes on as you saw it."


def _as_seen(ledger: Ledger, project: Project, key: str, seen: str | None) -> Task:
    task = ledger.task(project.name, key)
    check_sight(seen, sight_of(task), task.name)
    return task
