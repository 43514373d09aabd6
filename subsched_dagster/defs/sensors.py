"""A project's sensors. `dispatch` is the only one that starts passes."""

import hashlib
import os
from collections.abc import Callable, Iterable
from threading import Lock

from dagster import (
    AssetMaterialization,
    DagsterInstance,
    DefaultSensorStatus,
    RunRequest,
    SensorDefinition,
    SensorEvaluationContext,
    SensorResult,
    sensor,
)
from filelock import FileLock

from subsched_dagster.defs.assets import title_tags
from subsched_dagster.defs.backlog_news import backlog_news
from subsched_dagster.defs.metadata import metadata
from subsched_dagster.defs.names import Names
from subsched_dagster.defs.resources import SubschedResource
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.forges.base import NotFound, Rejected
from subsched_dagster.kept_settings import for_showing, keep_settings
from subsched_dagster.lifecycle.stages import Stage
from subsched_dagster.loops.dispatching import reserve_soon
from subsched_dagster.loops.following import follow_pull_requests
from subsched_dagster.loops.polling import poll_forge
from subsched_dagster.loops.syncing import sync_issues
from subsched_dagster.operations.queue_requests import answer_queue_requests
from subsched_dagster.project import Project
from subsched_dagster.runtime.cleanup import DISPATCH_TAG, dispatch_id, reclaim
from subsched_dagster.runtime.daemon import Daemon
from subsched_dagster.runtime.daemon_entry import TICK_AGAIN
from subsched_dagster.runtime.environment import SUPERVISED_VARIABLE
from subsched_dagster.runtime.internals import UnresolvedAssetJobDefinition
from subsched_dagster.runtime.switches import put_stopped_sensors
from subsched_dagster.stages.runner.running import links
from subsched_dagster.views.status import keep_status
from subsched_dagster.workspace.git import GitError

_LINGER_SECONDS = 3
"""How long a tick of `dispatch` waits for a running pass to end, so that the next one can start at once."""
_MAX_LINGERING_PROJECTS = 3
_UNHURRIED = "tick at the usual pace"
Tick = Callable[[Project, SensorEvaluationContext], SensorResult]
_instances: dict[str, DagsterInstance] = {}
_opening, _reporting = Lock(), Lock()


def sensors(subsched: SubschedResource, names: Names, job: UnresolvedAssetJobDefinition) -> list[SensorDefinition]:
    """Return a project's sensors. Each takes its name and its description from the function that it calls.

    They hold the resource, and do not ask Dagster for it, which would open a new instance for each tick.
    """

    def define(tick: Tick, job: UnresolvedAssetJobDefinition | None = None, seconds: int = 1) -> SensorDefinition:
        @sensor(
            name=names.of(tick.__name__),
            description=tick.__doc__,
            job=job,
            minimum_interval_seconds=seconds,  # the daemon sets the usual pace, which is 5 s
            default_status=DefaultSensorStatus.RUNNING,
        )
        def evaluate(context: SensorEvaluationContext) -> SensorResult:
            try:
                project = subsched.project(names.project)
                if tick is dispatch:
                    keep_settings(project)
                if not (problem := for_showing(project)[1]) or not os.path.isdir(project.checkout.root):
                    return tick(project, context)
            except (GitError, NotFound, Rejected):  # no wait mends these, so the tick fails
                raise
            except SubschedError as error:
                return SensorResult(skip_reason=str(error), cursor=_UNHURRIED if tick is dispatch else None)
            if tick is dispatch:  # the work that runs may still die
                _tend(project, context)
            raise InvalidInput(f"Nothing starts until the settings are mended: {problem}")

        return evaluate

    return [define(new_issues), define(pull_requests), define(dispatch, job), define(backlog, seconds=9)]


def new_issues(project: Project, context: SensorEvaluationContext) -> SensorResult:
    """Stores the selected issues, and gives each task its partition."""
    answer_queue_requests(project)
    said = poll_forge(project, "issues", sync_issues, _poll_patience())
    with project.store.read() as ledger:
        keys = ledger.keys(project.name)
    if (digest := hashlib.sha256(repr(keys).encode()).hexdigest()) != context.cursor:
        _add_partitions(project, _instance(context), keys)
    return SensorResult(skip_reason=said, cursor=digest)


def pull_requests(project: Project, context: SensorEvaluationContext) -> SensorResult:
    """Sees pull requests merged or closed, and records each delivered task's merge."""
    said = poll_forge(project, "pulls", follow_pull_requests, _poll_patience())
    _keep_status_in_turn(project)
    with project.store.read() as ledger:
        events = ledger.events(project.name, int(context.cursor or 0), "completed", limit=200)
        completed = [(event, ledger.task(project.name, event.key)) for event in events if event.key]
    if not completed:
        return SensorResult(skip_reason=said)
    _add_partitions(project, _instance(context), [task.key for _, task in completed])
    merges = [
        AssetMaterialization(
            Names(project.name).asset(Stage.MERGE),
            partition=task.key,
            metadata=metadata({**links(task), "outcome": event.message, "agent": task.agent}),
        )
        for event, task in completed
        if not event.data.get("led")  # the run of its train has recorded it
    ]
    return SensorResult(asset_events=[*merges], cursor=str(events[-1].id))


def backlog(project: Project, context: SensorEvaluationContext) -> SensorResult:
    """Turns a delivered task's node in the backlog green, and fails the check of one that is stuck or blocked."""
    news, cursor = backlog_news(project, context.cursor)
    return SensorResult(asset_events=news, cursor=cursor, skip_reason=None if news else "No node has changed.")


def dispatch(project: Project, context: SensorEvaluationContext) -> SensorResult:
    """Frees the tasks of dead runs, and starts a pass for each task that may go, and the train."""
    _tend(project, context)
    reserved = reserve_soon(project, _LINGER_SECONDS if _may_linger(project) else 0)
    cursor = TICK_AGAIN if _may_linger(project) else _UNHURRIED
    if isinstance(reserved, str):
        return SensorResult(skip_reason=reserved, cursor=cursor)
    _add_partitions(project, _instance(context), [task.key for task, _ in reserved])
    requests = [
        RunRequest(
            run_key=dispatch_id(task),
            partition_key=task.key,
            asset_selection=[Names(project.name).asset(stage) for stage in chosen.stages],
            tags={DISPATCH_TAG: dispatch_id(task), **title_tags(task)},
        )
        for task, chosen in reserved
    ]
    return SensorResult(run_requests=requests, cursor=cursor)


def _tend(project: Project, context: SensorEvaluationContext) -> None:
    """Note that `dispatch` ticks, and free the tasks of dead runs."""
    Daemon(project.home, project.store).note_tick(project.name)
    if SUPERVISED_VARIABLE not in os.environ:
        put_stopped_sensors(project.store, project.name, ())  # any that are noted are of subsched's own daemon
    reclaim(project, _instance(context))


def _keep_status_in_turn(project: Project) -> None:
    """Save the report that `status` prints, unless another project is saving its own.

    With ten busy projects the reports would take a third of the time, and `status` can do without one.
    """
    if _reporting.acquire(timeout=0.1):
        try:
            keep_status(project)
        finally:
            _reporting.release()


def _poll_patience() -> float | None:
    """Return how many seconds a tick waits for its poll of the forge, or none to wait for its end.

    Another daemon may replace its code server at any time, so there a poll must end within its tick.
    """
    return 1 if SUPERVISED_VARIABLE in os.environ else None


def _instance(context: SensorEvaluationContext) -> DagsterInstance:
    """Return the Dagster instance, which is opened once. The context would open a new one for each tick."""
    if not (ref := context.instance_ref):
        return context.instance
    with _opening:
        if (key := repr(ref)) not in _instances:
            _instances[key] = DagsterInstance.from_ref(ref)
    return _instances[key]


def _may_linger(project: Project) -> bool:
    """Say whether one of the project's passes is running, and the daemon has a thread and time to spare for waiting."""
    if SUPERVISED_VARIABLE not in os.environ:  # another daemon may tick all its sensors in one thread
        return False
    with project.store.read() as ledger:
        busy = {task.project for task in ledger.claimed_tasks()}
    return project.name in busy and len(busy) <= _MAX_LINGERING_PROJECTS


def _add_partitions(project: Project, instance: DagsterInstance, keys: Iterable[str]) -> None:
    name = Names(project.name).partition_set
    known = set(instance.get_dynamic_partitions(name))
    if missing := [key for key in keys if key not in known]:
        with FileLock(project.home.path / "partitions.lock"):  # Dagster looks, then inserts, and sensors run at once
            instance.add_dynamic_partitions(name, missing)
