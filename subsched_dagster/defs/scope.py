"""Which projects a code location serves, and the names of the definitions that they share."""

from dataclasses import dataclass
from pathlib import Path

from dagster import AssetKey

from subsched_dagster.scheduling.project_state import ProjectState
from subsched_dagster.store.database import Store


@dataclass(frozen=True)
class Scope:
    checkouts: frozenset[Path] | None = None
    """The checkouts that a team's components name. None means subsched's own location, which serves every project."""

    def projects(self, store: Store) -> list[ProjectState]:
        with store.read() as ledger:
            named = [state for state in ledger.projects() if self.checkouts is None or state.root in self.checkouts]
        return list(filter(store.is_at_home, named))

    # In a team's location the names get a prefix, because the team may have a `capacity` or `notifications` too.

    def asset(self, name: str) -> AssetKey:
        return AssetKey(name if self.checkouts is None else ["subsched", name])

    def of(self, thing: str) -> str:
        return thing if self.checkouts is None else f"subsched__{thing}"
