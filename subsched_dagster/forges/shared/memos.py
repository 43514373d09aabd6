"""Keeps in the store what a forge cannot be asked for again, or only with many requests. Losing it is safe."""

from collections.abc import Callable, Mapping

from pydantic import BaseModel

from subsched_dagster.forges.base import Activity
from subsched_dagster.forges.shared.api import Reply
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.store.database import Store

MAX_RECENT = 2000


class _Recent(BaseModel):
    items: dict[int, Activity] = {}


class Memos:
    def __init__(self, api_url: str, repo: Repo, store: Store) -> None:
        self._api_url, self._repo, self._store = api_url, repo, store

    def get(self, name: str, model: type[Reply]) -> Reply:
        """Return a memo, or the model's defaults if there is none."""
        key = self._key(name)
        with self._store.read() as ledger:
            return model.model_validate_json(ledger.memo(key) or "{}")

    def put(self, name: str, memo: BaseModel) -> None:
        key = self._key(name)
        with self._store.write() as ledger:
            ledger.put_memo(key, memo.model_dump_json())

    def change(self, name: str, model: type[Reply], change: Callable[[Reply], Reply]) -> Reply:
        """Change a memo that other processes change too, and return it."""
        key = self._key(name)
        with self._store.write() as ledger:
            memo = change(model.model_validate_json(ledger.memo(key) or "{}"))
            ledger.put_memo(key, memo.model_dump_json())
        return memo

    def recent(self, more: Mapping[int, Activity]) -> dict[int, Activity]:
        """Add to the issues and pull requests that have changed lately, and return them all."""
        known = self.get("recent", _Recent).items
        if new := {number: each for number, each in more.items() if known.get(number) != each}:
            known = dict(
                [*((number, each) for number, each in known.items() if number not in new), *new.items()][-MAX_RECENT:]
            )
            self.put("recent", _Recent(items=known))
        return known

    def _key(self, name: str) -> str:
        """Name it like a cached reply, to be trimmed with those. The id tells apart repositories of one name."""
        return f"{self._api_url}/repositories/{self._repo.details.id}/{name}"
