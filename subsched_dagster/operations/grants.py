"""Gives and ends grants. A grant is the operator's permission to start work on a selection of tasks."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Event, Thread

from subsched_dagster.config.forge import Selection
from subsched_dagster.lifecycle.steering import told_to_stop
from subsched_dagster.project import Project
from subsched_dagster.scheduling.grant import DEFAULT_POLL_SECONDS, Consents, Grant, selects
from subsched_dagster.scheduling.situation import Situation
from subsched_dagster.store.database import Store
from subsched_dagster.store.errors import StoreError
from subsched_dagster.store.ledger import Ledger

LEASE = timedelta(seconds=30)
_FORGOTTEN_AFTER = timedelta(days=7)  # longer than a laptop sleeps with a `run` open


class Aborted(Exception):
    """Ends the grant that is being held, as Ctrl-C does."""


def allow(project: Project, consents: Consents, selection: Selection | None, lasts: timedelta | None) -> Grant:
    """Store a standing grant, for a daemon that something else runs. It replaces the one before."""
    with project.store.write() as ledger:
        grant = Grant(
            id=f"standing-{project.name}",
            project=project.name,
            holder="allow",
            consents=consents,
            selection=selection,
            expires_at=ledger.now + lasts if lasts else None,
        )
        ledger.put_grant(grant)
        ledger.record(project.name, "granted", f"allowed: {grant.selecting(project.settings)}")
    return grant


def revoke(project: Project) -> bool:
    """End the standing grant, and return whether there was one."""
    with project.store.write() as ledger:
        standing = [grant for grant in ledger.grants(project.name) if grant.holder == "allow"]
        for grant in standing:
            ledger.drop_grant(grant.id)
            ledger.record(project.name, "revoked", "the standing grant is revoked")
    return bool(standing)


def reselect(project: Project, grant_id: str, selection: Selection | None) -> None:
    """Change which tasks a grant selects."""
    with project.store.write() as ledger:
        for grant in ledger.grants(project.name):
            if grant.id == grant_id and grant.selection != selection:
                ledger.put_grant(grant.but(selection=selection))
                ledger.record(project.name, "replanned", f"now working on {selection}")


@contextmanager
def holding_grant(
    project: Project,
    holder: str,
    consents: Consents,
    selection: Selection | None,
    poll_seconds: int = DEFAULT_POLL_SECONDS,
    grant_id: str | None = None,
) -> Iterator[Grant]:
    """Hold a grant that lapses if this process is killed. An interrupt also stops the work that it alone allowed."""
    with project.store.write() as ledger:
        for stale in ledger.grants():
            if not stale.live(ledger.now - _FORGOTTEN_AFTER):
                ledger.drop_grant(stale.id)
        grant = Grant(
            id=grant_id or uuid.uuid4().hex,
            project=project.name,
            holder=holder,
            consents=consents,
            selection=selection,
            expires_at=ledger.now + LEASE,
            poll_seconds=poll_seconds,
        )
        ledger.put_grant(grant)
    over, interrupted = Event(), False
    renewer = Thread(target=_renew, args=(project.store, grant, over), daemon=True)
    renewer.start()
    try:
        yield grant
    except (KeyboardInterrupt, Aborted):
        interrupted = True
        raise
    finally:
        over.set()
        renewer.join()
        with project.store.write() as ledger:
            ledger.drop_grant(grant.id)
            if interrupted:
                _stop_ungranted(ledger, ledger.situation(project.name, project.settings))


def _renew(store: Store, grant: Grant, over: Event) -> None:
    """Put off the grant's expiry every few seconds, until `over` is set."""
    while not over.wait(5):
        with suppress(StoreError), store.write() as ledger:
            stored = next((held for held in ledger.grants(grant.project) if held.id == grant.id), grant)
            ledger.put_grant(stored.but(expires_at=ledger.now + LEASE))


def _stop_ungranted(ledger: Ledger, situation: Situation) -> None:
    """Tell each running task that no remaining grant selects to stop."""
    selections = [grant.selecting(situation.settings) for grant in situation.grants if grant.consents.native]
    for task in situation.tasks.values():
        if task.claim and not any(selects(selection, task) for selection in selections):
            ledger.save(told_to_stop(task))
