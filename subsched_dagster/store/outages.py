"""Records that a service which a project needs is down, and that it is back."""

from subsched_dagster.errors import Outage
from subsched_dagster.store.database import Store


def record_outage(store: Store, project: str, outage: Outage, *, polling: bool = False) -> None:
    """Make the project wait for the service, longer each time. `polling` says that a poll met it, and no pass."""
    with store.write() as ledger:
        state = ledger.project(project)
        if not (known := state.downtimes.get(outage.service)) or known.reason != str(outage):
            ledger.record(project, "outage", f"waiting: {outage}")
        ledger.put_project(state.with_outage(outage, ledger.now, polling=polling))


def record_recovery(store: Store, project: str, *, polling: bool = False) -> None:
    """Forget the outages that are over, so that the next one backs off from the start."""
    with store.write() as ledger:
        state = ledger.project(project)
        if state.downtimes:
            ledger.put_project(state.without_outages(lambda down: down.until <= ledger.now and down.polling >= polling))
