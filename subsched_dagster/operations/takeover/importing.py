"""Imports agent-scheduler's queue. It needs no settings, token or network, and can be killed and run again."""

import shutil
from contextlib import suppress
from pathlib import Path

from subsched_dagster.config.legacy import OldTask, load_old_state
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import InvalidInput, SubschedError, is_disk_full
from subsched_dagster.forges.registry import kind_of
from subsched_dagster.forges.specs import issue_policy, issue_spec
from subsched_dagster.lifecycle.holds import Hold, HoldCode
from subsched_dagster.lifecycle.pull_request import PullRequest
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.operations.origin import forge_origin
from subsched_dagster.operations.takeover.adopting import Adopter
from subsched_dagster.operations.takeover.translating import carried_over, informed
from subsched_dagster.project import Project
from subsched_dagster.scheduling.project_state import Pause
from subsched_dagster.text import one_line


def import_queue(project: Project, path: Path, event: str) -> None:
    """Import the tasks and capacities of an old state file, and record `event`.

    The workspaces are made first, and then one transaction stores everything.
    """
    state, settings = load_old_state(path), Settings()
    with suppress(InvalidInput):  # they only give hints here, and the next command that needs them complains
        settings = project.settings
    (kept := project.folder / "imported").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(path, kept / path.name)
    adopter = Adopter(project, settings.forge.base_branch)
    slug = project.checkout.repo or settings.forge.repo or forge_origin(project.checkout.root).repo
    with project.store.read() as ledger:
        known = set(ledger.keys(project.name))
    new = [old for old in state.tasks if str(old.issue_number) not in known]
    tasks = [_task(project.name, old, settings, slug, adopter) for old in new]
    for old in state.tasks:
        if (path.parent / "worktrees" / (name := f"issue-{old.issue_number}")).exists():
            (kept / name).touch()  # see `checkout.is_inherited`
    with project.store.write() as ledger:
        for old, task in zip(new, tasks, strict=True):
            ledger.save(task.but(finished_at=task.finished_at or ledger.now) if task.complete else task)
            ledger.record(
                project.name,
                "imported",
                f"imported as {old.status}: {one_line(old.title)}",
                task.key,
                status=old.status,
                attempted=old.attempted,
                pr=old.pr,
                capacity_events=old.capacity_events,
                agent_switches=old.agent_switches,
            )
        for capacity in state.capacities:
            ledger.put_capacity(informed(ledger.capacity(capacity.agent), capacity))
        if state.paused and not (stored := ledger.project(project.name)).paused:
            ledger.put_project(stored.but(paused=Pause(reason="the project is paused")))
        ledger.record(project.name, event, f"imported {len(new)} of the {len(state.tasks)} tasks in {path}")


def _task(project: str, old: OldTask, settings: Settings, slug: str | None, adopter: Adopter) -> Task:
    """Return the task that an old one becomes. One whose work cannot be adopted is held, with the reason."""
    key, forge, api_url = str(old.issue_number), kind_of(settings), settings.forge.api_url
    url = slug and forge.issue_url(api_url, slug, old.issue_number)
    spec = issue_spec(key, old.title, old.description, url, old.labels, slug)
    needs = dict.fromkeys([*map(str, old.dependencies), *spec.depends_on])
    spec = spec.but(
        depends_on=tuple(ref for ref in needs if ref != key), policy=issue_policy(key, old.labels, settings)
    )
    task = Task(project=project, key=key, spec=spec)
    if old.pr:  # the next poll corrects all but the number
        url = forge.pull_request_url(api_url, slug, old.pr) if slug else f"#{old.pr}"
        head = adopter.pushed(task) or ""
        task = task.but(pr=PullRequest(number=old.pr, url=url, state="merged" if old.merged else "open", head=head))
    try:
        return carried_over(old, task if old.merged else adopter.adopt(old, task))
    except (SubschedError, OSError) as error:
        if is_disk_full(error):
            raise
        task = carried_over(old, task)
        if task.stage in (Stage.MERGE, None):
            return task
        reason = f"its work on {task.branch} is untouched, but could not be adopted: {one_line(str(error), 500)}"
        if task.cancellation:
            return task.but(cancellation=f"{task.cancellation}; {reason}")
        hold = task.hold.but(reason=f"{task.hold.reason}; {reason}") if task.hold else None
        return task.but(hold=hold or Hold(code=HoldCode.UNUSABLE, reason=reason))
