"""Gives a sandbox's Squid its files, and reads its log, wherever it runs."""

import io
import re
import secrets
import tarfile
import threading
from collections import deque
from collections.abc import Callable, Iterable

from subsched_dagster.sandbox.allowlist import PORT, Allowlist
from subsched_dagster.sandbox.archives import add_text
from subsched_dagster.sandbox.wrapper import STDOUT

RUN = "exec squid -N -d1 -f /tmp/squid.conf"
START_SECONDS = 60
MAX_NOTES = 100
_PASSWORD = re.compile(r"(login=|Authorization).*")  # Squid quotes a line that it cannot read
REFUSAL = re.compile(rb"TCP_DENIED\w* ([!-~]+) ([!-~]{1,255}) (\d+)")


class Squid:
    def __init__(self, allowlist: Allowlist, *, with_login: bool) -> None:
        """`with_login`, it asks for a password that only the sandbox gets, as its services have the same address."""
        self._allowlist, self._login = allowlist, f"sandbox:{secrets.token_hex(16)}" if with_login else ""
        self._refused: set[str] = set()
        self._notes: deque[str] = deque()
        self._listening = False
        self._settled = threading.Event()
        self.log = ""
        """What it printed before it listened."""

    @property
    def is_missing(self) -> bool:
        return self._settled.is_set() and "not found" in self.log

    def files(self, address: str, subnet: str) -> bytes:
        """Return the archive to unpack in its /tmp, with which it listens on `address` and serves only `subnet`."""
        files, passwords = (
            {"squid.conf": self._allowlist.squid_conf(address, subnet, self._login)},
            self._allowlist.passwords,
        )
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
            for name, text in (files | (passwords.files if passwords else {})).items():
                add_text(archive, name, text)
        return packed.getvalue()

    def env(self, address: str, services: Iterable[str]) -> dict[str, str]:
        """Return the variables with which a command uses it."""
        host, passwords = f"[{address}]" if ":" in address else address, self._allowlist.passwords
        env = proxy_environment(f"http://{self._login}{'@' if self._login else ''}{host}:{PORT}", services)
        return env | ({"SUBSCHED_AUTHORITY": passwords.authority} if passwords else {})

    def wait_until_listening(self) -> str | None:
        """Return what went wrong, if it does not."""
        self._settled.wait(START_SECONDS)
        if self._listening:
            return None
        said = " ".join(_PASSWORD.sub("", self.log).split())[-400:]
        advice = "Check that isolation.proxy_image is the Squid image, as `subsched isolation setup` builds it."
        return f"The proxy did not start ({said}). {advice}"

    def report(self, note: Callable[[str], None]) -> None:
        """Call `note` with each refusal that has not been reported yet."""
        while self._notes:
            note(self._notes.popleft())

    def read(self, frames: Iterable[tuple[int, bytes]]) -> None:
        """Follow its output to the end."""
        partial = b""
        for stream, data in frames:
            if stream == STDOUT:
                *lines, partial = (partial + data).split(b"\n")
                for line in lines:
                    self._record(line)
            elif not self._listening:
                self.log += data.decode(errors="replace")
                if "| Accepting " in self.log:
                    self._listening = True
                    self._settled.set()
        self._settled.set()

    def _record(self, line: bytes) -> None:
        """Turn a line of Squid's log into a note, once for each refused host."""
        if not (refusal := REFUSAL.fullmatch(line)) or len(self._refused) > MAX_NOTES:
            return
        method, host, port = (part.decode() for part in refusal.groups())
        if host not in self._refused:
            self._refused.add(host)
            flooded = len(self._refused) > MAX_NOTES
            self._notes.append(
                "The proxy refused more hosts than these." if flooded else self._allowlist.explain(method, host, port)
            )


def proxy_environment(url: str, services: Iterable[str]) -> dict[str, str]:
    """Return the variables that send a command's requests to a proxy, except those for its services."""
    local = ",".join(["localhost", "127.0.0.1", "::1", *services])
    env = {"HTTPS_PROXY": url, "HTTP_PROXY": url, "NO_PROXY": local}
    env |= {key.lower(): value for key, value in env.items()}
    env |= {"YARN_HTTPS_PROXY": url, "YARN_HTTP_PROXY": url}  # since 2, it reads only these
    # git would wait to be asked for the proxy's password.
    return env | {"NODE_USE_ENV_PROXY": "1", "GIT_HTTP_PROXY_AUTHMETHOD": "basic"}
