"""Calls a program's handler with each progress event."""

import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from subsched_dagster.project import Project
from subsched_dagster.scheduling.execution import PROGRESS_EVENTS
from subsched_dagster.store.errors import StoreError

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Event:
    """Something that has happened to a task, a wave or the whole execution."""

    id: int
    kind: str
    task: str | None
    at: datetime
    data: Mapping[str, Any]


class Subscription:
    """A thread that calls one handler with a project's new events.

    It reads the store, so it also sees the work that other processes start.
    """

    def __init__(self, project: Project, handler: Callable[[Event], object]) -> None:
        self._project, self._handler = project, handler
        self._calling, self._ended = threading.RLock(), threading.Event()
        with project.store.read() as ledger:
            self._after = ledger.last_event_id()
        threading.Thread(target=self._follow, daemon=True).start()

    def catch_up(self) -> None:
        """Call the handler with each event that it has yet to see. Its errors are logged."""
        with self._calling:
            with self._project.store.read() as ledger:
                events = ledger.events(self._project.name, self._after)
            for event in events:
                if self._ended.is_set():
                    return
                self._after = event.id
                try:
                    if event.kind in PROGRESS_EVENTS:
                        self._handler(Event(event.id, event.kind, event.key, event.at, event.data))
                except Exception:
                    logging.getLogger("subsched_dagster").exception("the handler failed on %s", event.kind)

    def end(self) -> None:
        """Stop calling the handler, and return once no call is under way."""
        self._ended.set()
        with self._calling:  # waits for the handler to return
            pass

    def _follow(self) -> None:
        while not self._ended.wait(_POLL_SECONDS):
            with suppress(StoreError):  # the next poll reads what this one missed
                self.catch_up()
