"""A lock across machines. It outlasts a holder that is cut off, for longer than that holder can go on acting."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from threading import Event, Thread

from subsched_dagster.store.database import Store
from subsched_dagster.store.errors import StoreError

RENEWALS = 12
"""How often it is renewed within its length."""


@contextmanager
def leased(store: Store, name: str, length: timedelta, *, doubt: type[Exception]) -> Iterator[None]:
    """Wait for the lease, and hold it during the block. If that raises `doubt`, the lease is left to run out."""
    memo, holder, over = f"lease:{name}", uuid.uuid4().hex, Event()

    def hold(lasting: timedelta) -> bool:
        with store.write() as ledger:
            other, _, until = (ledger.memo(memo) or "").partition(" ")
            if other not in ("", holder) and datetime.fromisoformat(until) > ledger.now:
                return False
            ledger.put_memo(memo, f"{holder} {(ledger.now + lasting).isoformat()}")
            return True

    def renew() -> None:
        while not over.wait(length.total_seconds() / RENEWALS):
            with suppress(StoreError):
                hold(length)

    while not hold(length):
        time.sleep(0.5)
    (renewer := Thread(target=renew, daemon=True)).start()
    may_go_on = False
    try:
        yield
    except doubt:
        may_go_on = True
        raise
    finally:
        over.set()
        renewer.join()
        hold(length if may_go_on else timedelta())
