"""Remembers how each thing stood when a poll last read it, so that it is not read again while it stands so."""

import hashlib
from datetime import datetime

from pydantic import BaseModel

from subsched_dagster.store.database import Store

_MEMO = "looks"


class _Stored(BaseModel):
    since: datetime
    digests: dict[str, str] = {}


class Looks:
    def __init__(self, store: Store, project: str) -> None:
        self._store, self._project = store, project
        with store.read() as ledger:
            self._memo = ledger.memo(_MEMO, project=project)
        stored = _Stored.model_validate_json(self._memo) if self._memo else _Stored(since=ledger.now)
        self.since = stored.since
        """When this home began to listen."""
        self._before, self._asked, self._done = stored.digests, dict[str, str](), dict[str, str]()

    def is_due(self, name: str, mark: str | None, *facts: object) -> bool:
        """Say whether a thing must be read, as its `mark` on the forge or these facts of its task have changed."""
        if mark is None:
            return True
        self._asked[name] = hashlib.sha256(ascii((mark, facts)).encode()).hexdigest()[:16]
        if is_same := self._before.get(name) == self._asked[name]:
            self.done(name)
        return not is_same

    def done(self, name: str) -> None:
        """Note that it has been read, and that nothing is left to do about it."""
        if name in self._asked:
            self._done[name] = self._asked[name]

    def store(self) -> None:
        if (memo := _Stored(since=self.since, digests=self._done).model_dump_json()) != self._memo:
            with self._store.write() as ledger:
                ledger.put_memo(_MEMO, memo, project=self._project)
