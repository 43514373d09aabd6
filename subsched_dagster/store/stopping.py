"""Records that merging has stopped, whether a train or the base's CI has found the base red."""

from subsched_dagster.scheduling.merging_state import Stop
from subsched_dagster.store.ledger import Ledger


def stop_merging(ledger: Ledger, project: str, stop: Stop) -> None:
    ledger.put_project(ledger.project(project).with_merging(stop=stop, unconfirmed=(), watched=()))
    ledger.record(project, "merging_stopped", f"merging has stopped: {stop.with_cure}")
