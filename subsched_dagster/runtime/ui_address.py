"""Where the board and Dagster's UI are served, and whether they are behind a sign-in."""

import re
from dataclasses import dataclass

from subsched_dagster.errors import InvalidInput
from subsched_dagster.runtime.ui_hosts import split_host

LOOPBACK = "127.0.0.1"
EVERYWHERE = "0.0.0.0"
BOARD = "/board"


@dataclass(frozen=True)
class UiAddress:
    port: int
    host: str = LOOPBACK
    login: bool = False
    url: str | None = None
    """The address that browsers use, where a proxy or a name makes that another."""

    def __post_init__(self) -> None:
        if self.url is not None and not self.login:
            raise InvalidInput("--url: it is for the sign-in link, so add --login")
        if self.url is not None:
            origin_of(self.url)

    @property
    def origin(self) -> str:
        """The scheme, host and port to print."""
        if self.url:
            return origin_of(self.url)
        return f"http://{LOOPBACK if self.host.lower() in (EVERYWHERE, 'localhost') else self.host}:{self.port}"

    @property
    def board(self) -> str:
        return f"{self.origin}{BOARD}/"

    def refuse_open_network(self) -> None:
        """Refuse to listen beyond this machine without a sign-in."""
        if not self.login and self.host.lower() not in (LOOPBACK, "localhost"):
            raise InvalidInput(
                f"--host: the UI has no login unless you add --login, so it listens only on {LOOPBACK}; "
                f"from elsewhere, you can also use ssh -L {self.port}:{LOOPBACK}:{self.port} THIS-MACHINE"
            )


def origin_of(url: str) -> str:
    """Return a typed address without its last slash, or the board's path."""
    found = re.fullmatch(rf"(https?)://([^/]+)(?:{BOARD})?/?", url.strip(), re.IGNORECASE)
    if not found or not split_host(found[2]):
        raise InvalidInput(f"--url: expected an address with no path, such as https://box.example.com (found {url!r})")
    return f"{found[1]}://{found[2]}".lower()
