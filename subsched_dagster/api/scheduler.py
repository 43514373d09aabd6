"""Plans and runs a repository's tasks from Python. The daemon does the scheduling, as it does for `subsched run`."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any

from subsched_dagster.api.events import Event, Subscription
from subsched_dagster.api.results import ExecutionResult, WavePlan
from subsched_dagster.config.manifest import load_manifest
from subsched_dagster.errors import InvalidInput
from subsched_dagster.home import Home
from subsched_dagster.operations import control
from subsched_dagster.operations.plans import replanning
from subsched_dagster.operations.projects import open_project
from subsched_dagster.operations.request import Request, read_request
from subsched_dagster.operations.running import Patience
from subsched_dagster.operations.steering import SteeredRun
from subsched_dagster.project import Project
from subsched_dagster.scheduling.grant import Consents
from subsched_dagster.views.status import StatusReport, status, task_status

_warn = logging.getLogger("subsched_dagster").warning


class Scheduler:
    """Plans, runs and steers the tasks of one repository.

    Any thread, and any event handler, may call its methods while `execute` runs.
    """

    def __init__(self, repository: str | PathLike[str] = ".", *, config: str | PathLike[str] | None = None) -> None:
        self._directory = Path(repository).resolve()
        self._config = Path(config).resolve() if config else None
        self._latest: Request | None = None
        self._run: SteeredRun | None = None
        self._executing = Lock()
        self._subscriptions: set[Subscription] = set()

    def plan(self, manifest: str | PathLike[str] | Mapping[str, Any] | None = None) -> WavePlan:
        """Plan a manifest's unfinished tasks, or else the issues that the settings select. Nothing is queued."""
        request = read_request(self._directory, config=self._config)
        if manifest is not None:
            read = replanning.manifest_of(manifest) if isinstance(manifest, Mapping) else load_manifest(Path(manifest))
            request = replanning.with_manifest(request, read)
        return self._make_plan(request)

    def validate(self, plan: WavePlan) -> list[str]:
        """Return the known reasons why the plan would not run to its end. The list is empty if there are none."""
        fresh = replanning.what_is_left(self._request_of(plan), _warn)
        outdated = fresh.waves != [wave.tasks for wave in plan.waves]
        return replanning.obstacles(fresh) + (["the waves are out of date; plan again"] if outdated else [])

    def execute(
        self,
        plan: WavePlan,
        *,
        allow_native: bool = False,
        subscription_billing_verified: bool = False,
        watch: bool = False,
    ) -> ExecutionResult:
        """Run the plan's tasks, and return when nothing can move. With `watch`, also wait for quota and CI."""
        consents = Consents(native=allow_native, billing_verified=subscription_billing_verified)
        run = SteeredRun(self._request_of(plan), consents, Patience(watch), _warn)
        if not self._executing.acquire(blocking=False):
            raise InvalidInput("this scheduler is executing a plan; `replan` adds tasks to it")
        try:
            self._run = run
            views = run.work(Home.locate(), self._catch_up)
        finally:
            self._run, self._latest = None, run.request
            self._executing.release()
        return ExecutionResult(tasks=[task_status(view) for view in views], aborted=run.aborted)

    def pause(self) -> None:
        """Start nothing more in this repository. Running work goes on."""
        control.pause(self._project())

    def resume(self) -> None:
        """End a pause."""
        control.resume(self._project())

    def abort(self, reason: str) -> None:
        """Make this scheduler's `execute`, if one is running, stop its tasks and return. Their work is kept."""
        if run := self._run:
            run.abort(reason)

    def state(self) -> StatusReport:
        """Return the status report. Each field is the key of that name in `subsched status --json`."""
        return status(self._project())

    def on_event(self, handler: Callable[[Event], object]) -> Callable[[], None]:
        """Call the handler with each later progress event. Return the function that unsubscribes it."""
        subscription = Subscription(self._project(), handler)
        self._subscriptions.add(subscription)

        def unsubscribe() -> None:
            self._subscriptions.discard(subscription)
            subscription.end()

        return unsubscribe

    def replan(self, remaining: Iterable[str] | None = None, new_tasks: Iterable[Mapping[str, Any]] = ()) -> WavePlan:
        """Revise the plan being executed, or else the latest: only `remaining` stay, and `new_tasks` join."""
        keys, entries = None if remaining is None else set(remaining), list(new_tasks)
        if run := self._run:
            return self._make_plan(run.revise(lambda request: replanning.revised(request, keys, entries)))
        if not self._latest:
            raise InvalidInput("there is no plan to revise; call `plan` first")
        return self._make_plan(replanning.revised(self._latest, keys, entries))

    def split_wave(self, wave_index: int, straggler: str) -> None:
        """Let later waves go ahead of a slow task, except for the tasks that need it or share a file with it."""
        replanning.split_wave(self._project(), wave_index, straggler)

    def _make_plan(self, request: Request) -> WavePlan:
        """Plan a request, and remember it for `replan`."""
        plan = WavePlan._of(request, replanning.what_is_left(request, _warn))
        self._latest = request
        return plan

    def _request_of(self, plan: WavePlan) -> Request:
        """Return the request that a plan was made from, under the current settings."""
        here = read_request(self._directory, config=self._config)
        if not plan._request or plan._request.described.root != here.described.root:
            raise InvalidInput("this plan was not made by `plan` or `replan` for this repository")
        return replace(here, selection=plan._request.selection, manifest=plan._request.manifest)

    def _project(self) -> Project:
        return open_project(Home.locate(), self._directory, config=self._config)

    def _catch_up(self) -> None:
        for subscription in list(self._subscriptions):
            subscription.catch_up()
