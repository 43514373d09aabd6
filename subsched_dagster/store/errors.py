"""Why the store cannot be used."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from subsched_dagster.errors import SubschedError


class StoreError(SubschedError):
    pass


class DamagedStore(StoreError):
    def __init__(self, where: object, fault: str) -> None:
        super().__init__(
            f"cannot use the store at {where}: {fault}. It is left as it is. "
            "`subsched restore-state` lists the backups, and `subsched restore-state FILE` brings one back"
        )


class Unreachable(StoreError):
    """The database server is away, which may pass."""

    def __init__(self, message: str, *, waited: bool) -> None:
        super().__init__(message)
        self.waited = waited
        """It could not be connected to in all the time allowed, rather than lost in mid-transaction."""


@contextmanager
def noticing_garble(where: object) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        if error.errors()[0]["type"] != "json_invalid":
            raise
        raise DamagedStore(where, "a record is garbled") from None
