"""Counts what all of a home's projects write to one GitHub, which allows 80 writes a minute and 500 an hour."""

import json

from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.store.database import Store
from subsched_dagster.store.ledger import Ledger

PER_HOUR, PER_MINUTE = 490, 60
_HOUR = 3600


class Budget:
    def __init__(self, api_url: str, store: Store) -> None:
        self._memo, self._store = f"writes:{api_url}", store

    def spare(self) -> int:
        """Return how many writes the hour has left, or 0 in a busy minute. That leaves room for the passes."""
        with self._store.read() as ledger:
            times, now = self._times(ledger), ledger.now.timestamp()
        return 0 if sum(now - at < 60 for at in times) >= PER_MINUTE else PER_HOUR - len(times)

    def spend(self) -> None:
        with self._store.write() as ledger:
            times, now = self._times(ledger), ledger.now.timestamp()
            if len(times) >= PER_HOUR:
                reason = f"{PER_HOUR} writes in an hour are all that GitHub allows"
                raise Outage(FORGE, reason, retry_after=times[0] + _HOUR - now)
            ledger.put_memo(self._memo, json.dumps([*times, int(now)]))

    def _times(self, ledger: Ledger) -> list[int]:
        return [at for at in json.loads(ledger.memo(self._memo) or "[]") if 0 <= ledger.now.timestamp() - at < _HOUR]
