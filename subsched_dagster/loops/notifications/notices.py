"""Chooses the events that a person is told of, and writes the notice for each."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from subsched_dagster.errors import SubschedError
from subsched_dagster.lifecycle.outcome import AgentState
from subsched_dagster.lifecycle.record import Record
from subsched_dagster.lifecycle.status import Status
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.loops.notifications.pages import Pages
from subsched_dagster.loops.troubles import Troubles
from subsched_dagster.project import Project
from subsched_dagster.sandbox.base import BLANK
from subsched_dagster.scheduling.overview import TaskView, overview
from subsched_dagster.stages.gate.guards import known_secrets
from subsched_dagster.store.ledger import Event
from subsched_dagster.text import one_line, printable
from subsched_dagster.workspace.guards import without_credentials

# Every service has a markup of its own, and some render it even in plain text, so no escape would suit them all.
_LOOKALIKES = str.maketrans("<>[]`*~|", "\u2039\u203a()'\u2217\u223c\u00a6")


class Notice(Record):
    kind: str
    title: str
    text: str
    link: str
    page: str = ""
    """The task's page in the UI, where `link` leads to the forge."""

    @property
    def body(self) -> str:
        return "\n".join(filter(None, [self.text, self.page, self.link]))


class Written(NamedTuple):
    notices: list[Notice]
    told: set[str]
    """The tasks at a dead end that have had their notice."""
    unwritten: list[int]
    """The events whose notice could not be written."""


def write_notices(project: Project, events: Sequence[Event], told: Container[str]) -> Written:
    """Write a notice for each event that still needs a person, and for each task at a dead end that was not `told`.

    A notice that cannot be written becomes its task's trouble, and holds up no other.
    """
    writer, troubles = _Writer(project), Troubles(project, "write its notification")
    notices: list[Notice | None] = []
    unwritten, now_told = {event.id for event in events}, set()
    for event in events:
        with troubles.isolating(event.key or f"event {event.id}"):
            notices.append(writer.write(event))
            unwritten.remove(event.id)
    for view in writer.dead_ends():
        with troubles.isolating(view.task.key):
            if view.task.key not in told:
                notices.append(writer.asking(view))
            now_told.add(view.task.key)
    troubles.store(view.task for view in writer.views.values())
    return Written(list(dict.fromkeys(filter(None, notices))), now_told, sorted(unwritten))


class _Writer:
    def __init__(self, project: Project) -> None:
        self._project, self._pages = project, Pages(project)
        self._situation = project.situation()
        self.views = {view.task.key: view for view in overview(self._situation)}

    def write(self, event: Event) -> Notice | None:
        """Return the notice for an event. None if it needs none, or has been dealt with since."""
        match event.kind:
            case "needs_human":
                view = self.views[event.key or ""]
                return self.asking(view) if view.status is Status.NEEDS_HUMAN else None
            case "pr_opened":
                return self._pr_opened(event)
            case "login_dead":
                agent, expired = event.data["agent"], event.data["state"] == AgentState.AUTH_ERROR
                remedy = f"login {agent}" if expired else f"capacity clear {agent}"
                names_cure = "`subsched login" in event.message and expired
                text = event.message if names_cure else f"{event.message}; 'subsched {remedy}' lets it work again"
                return self._notice(event.kind, f"{agent}'s login needs you", text, self._pages.quota)
            case "paused" if (pause := self._situation.project.paused) and pause.output:  # the operator's own has none
                return self._notice(event.kind, "the queue needs a human", pause.reason, self._pages.queue)
            case "merging_stopped" if stop := self._situation.project.merging.stop:
                return self._notice(event.kind, "merging has stopped", stop.with_cure, self._pages.queue)
            case "morning_report":
                counts = Counter(view.status for view in self.views.values()).most_common()
                text = ", ".join(f"{count} {status}" for status, count in counts) or "No tasks"
                link = self._pages.report
                return self._notice(event.kind, "the morning report", f"{text}. 'subsched report' prints it.", link)
        return None

    def dead_ends(self) -> list[TaskView]:
        """Return the tasks that need a person with no event to say so, as when a blocker was dropped.

        One member stands for each dependency cycle.
        """
        views = self.views.values()
        cycles = {each.reason: each for each in reversed(views) if each.wait and each.wait.code == "DEPENDENCY_CYCLE"}
        return [
            *(each for each in views if each.status is Status.NEEDS_HUMAN and not each.task.needs_human),
            *cycles.values(),
        ]

    def asking(self, view: TaskView) -> Notice:
        """Return the notice that a task needs a person."""
        task = view.task
        link = task.pr.url if task.pr else task.spec.url or ""
        return self._notice(
            "needs_human", f"{task.name} needs a human: {task.spec.title}", view.reason or "", link, task
        )

    def _pr_opened(self, event: Event) -> Notice | None:
        task, number = self.views[event.key or ""].task, event.data.get("pr")
        if not task.pr or task.pr.state != "open" or self._first_seen.get(number) != event.id:
            return None
        text = f"Pull request #{task.pr.number} is ready for review."
        return self._notice(event.kind, f"{task.name} has a pull request: {task.spec.title}", text, task.pr.url, task)

    @cached_property
    def _first_seen(self) -> dict[int | None, int]:
        """The id of the first event of each pull request, by number. Each later push is a `pr_opened` too."""
        with self._project.store.read() as ledger:
            found = [
                each for kind in ("imported", "pr_opened") for each in ledger.events(self._project.name, kind=kind)
            ]
        return {event.data.get("pr"): event.id for event in reversed(found)}

    def _notice(self, kind: str, title: str, text: str, link: str, task: Task | None = None) -> Notice:
        secrets = self._project.settings.notifications.destinations
        with suppress(SubschedError):  # without a token there is none to give away
            secrets += known_secrets(self._project, task) if task else []
        title = f"{self._project.name}: {_plain(title, secrets, 150)}"
        page = self._pages.task(task) if task else ""
        return Notice(kind=kind, title=title, text=_plain(text, secrets, 1000), link=link or page, page=link and page)


def _plain(text: str, secrets: Sequence[str], limit: int) -> str:
    """Return text as one line without markup, pings, links or credentials."""
    text = re.sub(r"(?<=://)[^\s/]+(?=@)", BLANK, without_credentials(printable(text), secrets))
    text = re.sub(r"(?<![A-Za-z0-9])_", "\uff3f", one_line(text, limit).translate(_LOOKALIKES))
    return text.replace("@", "@\u200b").replace("://", ":\u200b//")
