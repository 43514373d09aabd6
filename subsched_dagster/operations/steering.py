"""Drives a `run` that other threads can revise or abort."""

import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from threading import Lock

from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home
from subsched_dagster.operations.grants import Aborted, reselect
from subsched_dagster.operations.request import Request
from subsched_dagster.operations.running import Patience, drive, outlasting_outages
from subsched_dagster.project import Project
from subsched_dagster.scheduling.grant import Consents
from subsched_dagster.scheduling.overview import TaskView
from subsched_dagster.views.watching import Progress, selected_views


class SteeredRun:
    def __init__(self, request: Request, consents: Consents, patience: Patience, say: Callable[[str], None]) -> None:
        self.request = request
        self.aborted: str | None = None
        self._consents, self._patience, self._say = consents, patience, say
        self._grant_id, self._turn = uuid.uuid4().hex, Lock()
        self._project: Project | None = None

    def work(self, home: Home, catch_up: Callable[[], None]) -> list[TaskView]:
        """Run until nothing can move, and return the selected tasks.

        `catch_up` is called before the end, as the observers' last chance to revise the request.
        """
        with self._turn:
            self._project = project = self._queue(home, self.request)
        while True:
            last = self._drive(project)
            catch_up()
            if last and not self._patience.watch and last.outage:
                raise SubschedError(last.outage)
            with self._turn:
                keys = self.request.effective_selection.keys if self.request.manifest else frozenset()
                if not last or keys <= {view.task.key for view in last.views}:
                    self._project = None
                    return selected_views(project.situation(), self.request.selection)

    def abort(self, reason: str) -> None:
        self.aborted = reason

    def revise(self, change: Callable[[Request], Request]) -> Request:
        """Change the request. If the run is under way, queue and grant what it now selects."""
        with self._turn:
            request = change(self.request)
            if self._project and request is not self.request:
                reselect(self._queue(self._project.home, request), self._grant_id, request.selection)
            self.request = request
            return request

    def _queue(self, home: Home, request: Request) -> Project:
        project = request.admit(home, self._consents, self._say)
        for notice in outlasting_outages(project, lambda: request.queue(project, dry=False), self._say):
            self._say(notice)
        return project

    def _drive(self, project: Project) -> Progress | None:
        """Run under a grant, and return the progress on which it ended. None if it was aborted."""
        with (
            suppress(Aborted),
            drive(project, self.request.selection, self._consents, self._patience, self._grant_id) as updates,
        ):
            with self._turn:  # a revision may have come just before the grant
                reselect(project, self._grant_id, self.request.selection)
            seen: deque[Progress] = deque(maxlen=2)
            for progress in updates:
                if self.aborted is not None:
                    with project.store.write() as ledger:
                        ledger.record(project.name, "aborted", f"aborted: {self.aborted}")
                    raise Aborted
                seen.append(progress)
            return seen[0]  # the very last is read after the decision, so it may have tasks that came too late
        return None
