"""Keeps the surveys of all projects ready, so that a page of a large queue only has to be rendered."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from threading import Event, Lock, Thread

from subsched_dagster.errors import SubschedError, full_disk
from subsched_dagster.home import Home
from subsched_dagster.lifecycle.sight import digest_of
from subsched_dagster.project import Project
from subsched_dagster.store.database import Store
from subsched_dagster.views.survey import Survey, survey

FRESH_SECONDS = 15
"""How long a survey stands though nothing is stored, as times and waits move by themselves."""


class Surveyor:
    def __init__(self, home: Home) -> None:
        self._home, self._turn = home, Lock()
        self._stamp = ""
        self._surveys: list[Survey] = []

    @cached_property
    def store(self) -> Store:
        return Store(self._home)

    def projects(self) -> list[Project]:
        with self.store.read() as ledger:
            return [Project(self._home, self.store, state) for state in ledger.projects()]

    def surveys(self) -> list[Survey]:
        """Return each project's survey, made again if anything that it is derived from has changed."""
        with self._turn:
            if (stamp := self.stamp()) != self._stamp:
                self._surveys, self._stamp = list(map(survey, self.projects())), stamp
            return self._surveys

    def stamp(self) -> str:
        """Return a digest of all that the surveys are derived from. It parses no task."""
        with self.store.read() as ledger:
            stored = ledger.last_event_id(), ledger.task_writes(), ledger.capacities()
            # A grant's lease and a project's demand are renewed every few seconds, which changes no status.
            grants = [grant.but(expires_at=None) for grant in ledger.grants() if grant.live(ledger.now)]
            states = [
                (state.but(demand=None), saved(state.settings_file), saved(self._home.kept_settings(state.name)))
                for state in ledger.projects()
            ]
        return digest_of((stored, grants, states, full_disk(self._home.path), time.time() // FRESH_SECONDS))

    @contextmanager
    def keeping_ready(self) -> Iterator[None]:
        """Survey in the background during the block, after each change."""
        over = Event()

        def look() -> None:
            while not over.is_set():
                try:
                    for each in self.surveys():
                        each.outlook  # noqa: B018
                except SubschedError:  # a page says what is wrong
                    pass
                except Exception:
                    logging.getLogger(__name__).exception("Cannot survey the projects")
                    over.wait(60)
                over.wait(1)

        (thread := Thread(target=look, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            thread.join()


def saved(path: Path) -> tuple[int, int]:
    """Return when a file was last written, and its size."""
    with suppress(OSError):
        return (found := path.stat()).st_mtime_ns, found.st_size
    return 0, 0
