"""The steps that `run`, `up`, `allow`, `merge` and `demo` share: queue the tasks, and follow the work."""

from collections.abc import Collection

from subsched_dagster.cli.display import say
from subsched_dagster.cli.live import show_live, show_tasks
from subsched_dagster.config.forge import Selection
from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home
from subsched_dagster.operations.request import Request
from subsched_dagster.operations.running import Patience, drive, outlasting_outages
from subsched_dagster.project import Project
from subsched_dagster.scheduling.grant import Consents
from subsched_dagster.views.status import keep_status


def admit_and_queue(home: Home, request: Request, consents: Consents | None) -> Project:
    """Check that the request can run, register its project and queue its tasks. No consents mean a dry run."""
    project = request.admit(home, consents, say)
    queue(project, request, dry=consents is None)
    return project


def queue(project: Project, request: Request, *, dry: bool = False) -> None:
    """Queue the requested tasks and print the warnings. A short outage is waited out."""
    for notice in outlasting_outages(project, lambda: request.queue(project, dry=dry), say):
        say(notice, "yellow")


def work(project: Project, request: Request, consents: Consents, patience: Patience) -> None:
    """Have the daemon work on the request until nothing can move, and show the progress and the result."""
    say(f"Working on {request.effective_selection}.")
    with drive(project, request.selection, consents, patience) as updates:
        last = show_live(updates)
    keep_status(project)
    say("")
    show_tasks(last.views)
    if last.outage and not patience.watch:
        raise SubschedError(last.outage)


def land(project: Project, keys: Collection[str], patience: Patience) -> None:
    """Have the daemon merge what has been asked for, and show the progress and the result. It calls no agent."""
    selection, consents = Selection(mode="list", keys=frozenset(keys)), Consents(native=True, merge=True)
    with drive(project, selection, consents, patience, holder="merge") as updates:
        last = show_live(updates)
    say("")
    show_tasks(last.views)
    landed = sum(view.task.complete for view in last.views)
    say(f"Merged {landed} of {len(last.views)}.", "green" if landed == len(last.views) else "yellow")
    if stop := project.situation(whole=False).project.merging.stop:
        raise SubschedError(f"merging has stopped, because {stop.with_cure}")
    if last.outage and not patience.watch:
        raise SubschedError(last.outage)
    if not patience.watch and any(view.wait and view.wait.until for view in last.views):
        say("The requests stand. With --watch, this command waits for them.")
