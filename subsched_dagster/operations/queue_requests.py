"""Queues the issues that a person names in words. The board has no token for the forge, so it asks the daemon to."""

import json
import time

from subsched_dagster.config.forge import Selection
from subsched_dagster.errors import InvalidInput, SubschedError
from subsched_dagster.operations.query import read_query
from subsched_dagster.operations.queueing import queue_issues
from subsched_dagster.project import Project
from subsched_dagster.store.ledger import Ledger
from subsched_dagster.views.watching import selected_views

_MEMO, _ANSWER = "queue-requests", "queue-answer"
_SHOWN_SECONDS = 600
_MAX_LINES = 30


def queue_by_words(project: Project, words: str) -> str:
    """Queue the issues now, and say how each stands."""
    selection = _selection(project, words)
    lines = queue_issues(project, selection, revive=True)
    views = selected_views(project.situation(), selection)
    lines += [f"{each.task.name} is {each.status}: {each.reason or 'ready'}" for each in views]
    more = [f"and {len(lines) - _MAX_LINES} more"] if lines[_MAX_LINES:] else []
    return "\n".join([*lines[:_MAX_LINES], *more]) or "No open issue fits."


def ask_to_queue(project: Project, words: str) -> str:
    """Leave the words for the `new_issues` sensor."""
    selection = _selection(project, words)
    with project.store.write() as ledger:
        ledger.put_memo(_MEMO, json.dumps([*_waiting(ledger, project), words]), project=project.name)
    return f"Asked the daemon to queue {selection}. Its answer will show under Projects."


def answer_queue_requests(project: Project) -> None:
    """Queue what has been asked for, and keep the answer for the board."""
    with project.store.read() as ledger:
        asked = _waiting(ledger, project)
    for words in asked:
        try:
            answer = queue_by_words(project, words)
        except SubschedError as error:
            answer = f"Nothing was queued: {error}"
        with project.store.write() as ledger:
            ledger.put_memo(_MEMO, json.dumps(_waiting(ledger, project)[1:]), project=project.name)
            ledger.put_memo(_ANSWER, json.dumps([time.time(), answer]), project=project.name)
            ledger.record(project.name, "updated", "a request to queue issues is answered")


def last_answer(project: Project) -> str | None:
    """Return how a request of the last few minutes stands."""
    with project.store.read() as ledger:
        if _waiting(ledger, project):
            return "Waiting for the daemon to read the forge."
        newest = json.loads(ledger.memo(_ANSWER, project=project.name) or "null")
    return newest[1] if newest and time.time() - newest[0] < _SHOWN_SECONDS else None


def _selection(project: Project, words: str) -> Selection:
    reading = read_query(words, project.settings.forge.include_labels)
    if reading.repo or not reading.selection:
        raise InvalidInput("name issues of this project's own repository, without the repository")
    return reading.selection


def _waiting(ledger: Ledger, project: Project) -> list[str]:
    return list(json.loads(ledger.memo(_MEMO, project=project.name) or "[]"))
