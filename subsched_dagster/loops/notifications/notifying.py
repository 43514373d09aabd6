"""Turns new events into notifications, and sends them from an outbox in the store."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from filelock import FileLock, Timeout
from pydantic import BaseModel

from subsched_dagster.errors import SubschedError
from subsched_dagster.loops.notifications.channels import Channel, channels
from subsched_dagster.loops.notifications.notices import Notice, notices
from subsched_dagster.project import Project
from subsched_dagster.scheduling.project_state import NEVER
from subsched_dagster.store.ledger import Ledger

PATIENCE_SECONDS = 20
_FIRST_BACKOFF, _MAX_BACKOFF = timedelta(seconds=10), timedelta(hours=1)
_RECENT = timedelta(minutes=10)
_MEMO = "outbox"


class ChannelQueue(BaseModel):
    """One channel's. Only its head is tried, so the order is kept and an outage costs one message at a time."""

    waiting: list[Notice] = []
    attempts: int = 0
    due: datetime = NEVER


class Outbox(BaseModel):
    after: int
    """The last event that has been looked at."""
    queues: dict[str, ChannelQueue] = {}
    told: set[str] = set()


def notify(project: Project, deadline: float) -> datetime | None:
    """Sends what is due, and starts no send after the monotonic deadline. Returns when the next is due."""
    with project.store.read() as ledger:
        stored = ledger.memo(_MEMO, project=project.name)
    if not project.settings.notifications.enabled:
        if stored:
            with project.store.write() as ledger:
                ledger.put_memo(_MEMO, "", project=project.name)
        return None
    # The sensor and a `run` that is ending may both be here.
    with FileLock(project.home.lock(f"notify-{project.name}"), timeout=max(deadline - time.monotonic(), 0)):
        outbox = _collect(project)
        for channel in channels(project):
            queue = outbox.queues.get(channel.id, ChannelQueue())
            while queue.waiting and queue.due <= datetime.now(UTC) and time.monotonic() < deadline:
                failure = _attempt(project, channel, queue)
                with project.store.write() as ledger:
                    ledger.put_memo(_MEMO, outbox.model_dump_json(), project=project.name)
                    if failure:
                        ledger.record(project.name, "notification_failed", failure)
    queues = (outbox.queues.get(channel.id, ChannelQueue()) for channel in channels(project))
    return min((queue.due for queue in queues if queue.waiting), default=None)


def flush(project: Project) -> None:
    """For the end of a `run`, which the daemon may not outlive. What still fails waits for the next daemon."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    with suppress(SubschedError, Timeout):
        while due := notify(Project.named(project.home, project.name, project.store), deadline):
            pause = max((due - datetime.now(UTC)).total_seconds(), 0)
            if time.monotonic() + pause >= deadline:
                return
            time.sleep(pause)


def _collect(project: Project) -> Outbox:
    with project.store.read() as ledger:
        stored = ledger.memo(_MEMO, project=project.name)
        outbox = Outbox.model_validate_json(stored) if stored else Outbox(after=_start(project, ledger))
        events = ledger.events(project.name, outbox.after)
    if events or not stored:
        outbox.after = events[-1].id if events else outbox.after
        new, outbox.told = notices(project, events, outbox.told)
        for channel in channels(project):
            outbox.queues.setdefault(channel.id, ChannelQueue()).waiting += new
        with project.store.write() as ledger:
            ledger.put_memo(_MEMO, outbox.model_dump_json(), project=project.name)
    return outbox


def _start(project: Project, ledger: Ledger) -> int:
    """History is not replayed, but what has just happened, since the settings were saved, is not history."""
    saved = datetime.fromtimestamp(project.checkout.settings_file.stat().st_mtime, UTC)
    recent = ledger.events(project.name, since=max(saved, ledger.now - _RECENT))
    restores = [event.id for event in recent if event.kind == "restored"]  # a restore drops the outbox
    return max([recent[0].id - 1, *restores]) if recent else ledger.last_event_id()


def _attempt(project: Project, channel: Channel, queue: ChannelQueue) -> str | None:
    """Returns what is worth recording of a failure: the first, and the last."""
    notice, failure = queue.waiting[0], None
    try:
        channel.send(notice)
    except SubschedError as error:
        queue.attempts += 1
        if queue.attempts < project.settings.notifications.max_delivery_attempts:
            queue.due = datetime.now(UTC) + min(_FIRST_BACKOFF * 4 ** min(queue.attempts - 1, 10), _MAX_BACKOFF)
            return f"a notification to {channel.name} will be tried again: {error}" if queue.attempts == 1 else None
        failure = f"gave up sending “{notice.title}” to {channel.name}: {error}"
    queue.waiting, queue.attempts, queue.due = queue.waiting[1:], 0, NEVER
    return failure
