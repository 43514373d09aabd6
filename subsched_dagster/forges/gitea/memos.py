"""Keeps in the store what Gitea cannot be asked for again, or only with many requests. Losing it is safe."""

from pydantic import BaseModel

from subsched_dagster.forges.gitea.client import Client
from subsched_dagster.forges.shared.api import Reply
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.store.database import Store


class Memos:
    def __init__(self, client: Client, repo: Repo, store: Store) -> None:
        self._client, self._repo, self._store = client, repo, store

    def get(self, name: str, model: type[Reply]) -> Reply:
        """Return a memo, or the model's defaults if there is none."""
        key = self._key(name)
        with self._store.read() as ledger:
            return model.model_validate_json(ledger.memo(key) or "{}")

    def put(self, name: str, memo: BaseModel) -> None:
        key = self._key(name)
        with self._store.write() as ledger:
            ledger.put_memo(key, memo.model_dump_json())

    def _key(self, name: str) -> str:
        """Name it like a cached reply, to be trimmed with those. The id tells apart repositories of one name."""
        return f"{self._client.api_url}/repositories/{self._repo.details.id}/{name}"
