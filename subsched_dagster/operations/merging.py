"""The operator's orders to the train. Each returns what it has changed, in words."""

from collections.abc import Mapping, Sequence

from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle import merging
from subsched_dagster.lifecycle.sight import Outdated, check_sight, digest_of
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.scheduling.merging_state import Stop
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.scheduling.train import in_order, may_ask_for_merge
from subsched_dagster.store.ledger import Ledger


def all_ready(situation: Situation) -> tuple[list[Task], list[str]]:
    """Return the pull requests that "all" stands for, and a line for each that takes an order of its own."""
    tasks, left = [], []
    for task in (task for task in in_order(situation) if task.pr):
        if why := _doubt(task):
            left.append(f"{task.name} is left out, as {why}; `subsched merge {task.key}` asks for it.")
        else:
            tasks.append(task)
    return tasks, left


def _doubt(task: Task) -> str | None:
    if task.weakened and not task.waived:
        return "its tests are weakened"
    if (known := merging.clearance_of(task)) and known.objections:
        return known.objections[0].words
    return "it has a commit that was not gated" if task.pr and task.pr.head != task.commits.verified else None


def ask(project: Project, keys: Sequence[str], seen: Mapping[str, str] | None = None) -> str:
    """Ask for the merge of these tasks' heads, of all or of none. `seen` has what the board showed of each."""
    with project.store.write() as ledger:
        situation = ledger.working_situation(project.name, project.settings)
        if stop := situation.project.merging.stop:
            raise SubschedError(f"merging has stopped, because {stop.with_cure}")
        tasks = [ledger.task(project.name, key) for key in dict.fromkeys(keys)]
        for task in tasks:
            if seen is not None and not may_ask_for_merge(situation, task):
                raise SubschedError("no grant has --allow-merge, and the board cannot give one")
            if seen is not None and merging.sight_of_merge(task) != seen[task.key]:
                raise Outdated(f"{task.name} has changed since you saw it, so nothing was done; look at it again")
            ledger.apply(merging.requested(task, "the operator", ledger.now))
    names = ", ".join(f"{task.name} at {task.pr.head[:8]}" for task in tasks if task.pr)
    return (
        f"Asked to merge {names}. {'They are gated together' if tasks[1:] else 'It is gated'} on the newest base first."
    )


def resume(project: Project, seen: str | None = None) -> str:
    with project.store.write() as ledger:
        if not _stop_as_seen(ledger, project, seen):
            return "Merging had not stopped."
        ledger.put_project(ledger.project(project.name).with_merging(stop=None))
        ledger.record(project.name, "resumed", "merging goes on")
    return "Merging goes on. The next train gates the base with its changes."


def ask_for_revert(project: Project, seen: str) -> str:
    """Leave the revert to the daemon's next poll."""
    with project.store.write() as ledger:
        if not ((stop := _stop_as_seen(ledger, project, seen)) and stop.keys):
            raise SubschedError("there is nothing to revert")
        ledger.put_project(ledger.project(project.name).with_merging(stop=stop.but(revert_asked=True)))
        ledger.record(project.name, "updated", "a revert is asked for")
    return "Asked the daemon to open the revert. Its link will show here."


def _stop_as_seen(ledger: Ledger, project: Project, seen: str | None) -> Stop | None:
    stop = ledger.project(project.name).merging.stop
    check_sight(seen, digest_of(stop and (stop.reason, stop.keys)), "the stop of merging")
    return stop
