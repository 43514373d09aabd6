"""Turns new events into notifications, and sends them from an outbox in the store."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from filelock import FileLock, Timeout
from pydantic import BaseModel

from subsched_dagster.errors import SubschedError
from subsched_dagster.loops.notifications.channels import Channel, channels
from subsched_dagster.loops.notifications.notices import Notice, write_notices
from subsched_dagster.project import Project
from subsched_dagster.scheduling.checkout import Checkout
from subsched_dagster.scheduling.project_state import NEVER
from subsched_dagster.store.ledger import Ledger

PATIENCE_SECONDS = 20
_FIRST_BACKOFF, _MAX_BACKOFF = timedelta(seconds=10), timedelta(hours=1)
_RECENT = timedelta(minutes=10)
_MEMO = "outbox"


class ChannelQueue(BaseModel):
    """The notices that wait for one channel. Only the first is tried, which keeps their order through an outage."""

    waiting: list[Notice] = []
    attempts: int = 0
    due: datetime = NEVER


class Outbox(BaseModel):
    after: int
    """The last event that has been looked at."""
    queues: dict[str, ChannelQueue] = {}
    told: set[str] = set()
    """The tasks at a dead end that have had their notice."""
    unwritten: list[int] = []
    """The events whose notice could not be written. They are tried again with the next new event."""


def notify(project: Project, deadline: float) -> datetime | None:
    """Send the notices that are due, and return when the next one is. No send starts after the monotonic `deadline`."""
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
                failure = _send_next(channel, queue, project.settings.notifications.max_delivery_attempts)
                with project.store.write() as ledger:
                    ledger.put_memo(_MEMO, outbox.model_dump_json(), project=project.name)
                    if failure:
                        ledger.record(project.name, "notification_failed", failure)
    queues = (outbox.queues.get(channel.id, ChannelQueue()) for channel in channels(project))
    return min((queue.due for queue in queues if queue.waiting), default=None)


def flush(project: Project) -> None:
    """Send what is waiting at the end of a `run`, which the daemon may not outlive. What fails stays in the outbox."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    with suppress(SubschedError, Timeout):
        while due := notify(Project.named(project.home, project.name, project.store), deadline):
            pause = max((due - datetime.now(UTC)).total_seconds(), 0)
            if time.monotonic() + pause >= deadline:
                return
            time.sleep(pause)


def _collect(project: Project) -> Outbox:
    """Add the notices for new events to the stored outbox, and return it."""
    with project.store.read() as ledger:
        stored = ledger.memo(_MEMO, project=project.name)
        outbox = Outbox.model_validate_json(stored) if stored else Outbox(after=_first_cursor(ledger, project.checkout))
        events = ledger.events(project.name, outbox.after)
        again = [event for each in outbox.unwritten for event in ledger.events(project.name, each - 1, limit=1)]
    if events or not stored:
        outbox.after = events[-1].id if events else outbox.after
        kept = [event for event in again if event.id in outbox.unwritten]  # old events are trimmed
        new, outbox.told, outbox.unwritten = write_notices(project, [*kept, *events], outbox.told)
        for channel in channels(project):
            outbox.queues.setdefault(channel.id, ChannelQueue()).waiting += new
        with project.store.write() as ledger:
            ledger.put_memo(_MEMO, outbox.model_dump_json(), project=project.name)
    return outbox


def _first_cursor(ledger: Ledger, checkout: Checkout) -> int:
    """Return the event after which a new outbox starts.

    History is not replayed, except what has just happened since the settings were saved.
    """
    saved = datetime.fromtimestamp(checkout.settings_file.stat().st_mtime, UTC)
    recent = ledger.events(checkout.name, since=max(saved, ledger.now - _RECENT))
    restores = [event.id for event in recent if event.kind == "restored"]  # a restore drops the outbox
    return max([recent[0].id - 1, *restores]) if recent else ledger.last_event_id()


def _send_next(channel: Channel, queue: ChannelQueue, max_attempts: int) -> str | None:
    """Try to send a queue's first notice. Return a message to record at its first failure and at its last."""
    notice, failure = queue.waiting[0], None
    try:
        channel.send(notice)
    except SubschedError as error:
        queue.attempts += 1
        if queue.attempts < max_attempts:
            queue.due = datetime.now(UTC) + min(_FIRST_BACKOFF * 4 ** min(queue.attempts - 1, 10), _MAX_BACKOFF)
            return f"a notification to {channel.name} will be tried again: {error}" if queue.attempts == 1 else None
        failure = f"gave up sending “{notice.title}” to {channel.name}: {error}"
    queue.waiting, queue.attempts, queue.due = queue.waiting[1:], 0, NEVER
    return failure
