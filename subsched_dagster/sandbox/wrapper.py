"""Wraps a sandboxed command in a shell script that gives it its credentials and reports its exit code."""

import re
import secrets

from subsched_dagster.errors import InvalidInput
from subsched_dagster.sandbox.base import Command

STDOUT, STDERR = 1, 2

# The credentials are the first lines of stdin, so neither the engine nor a process list ever shows them.
#
# Docker drops output that is still unread a few seconds after a container exits. So the script outlives the command:
# it ends both streams with a mark and the exit code, and waits to be removed.
SCRIPT = r"""
mark=$1 variables=$2
shift 2
if [ -n "${SUBSCHED_AUTHORITY-}" ]; then
    all=/tmp/authorities.pem
    awk 1 "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" ${NODE_EXTRA_CA_CERTS-} >$all
    printf '%s' "$SUBSCHED_AUTHORITY" >>$all
    for name in SSL_CERT_FILE PIP_CERT REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO \
        CARGO_HTTP_CAINFO; do export $name=$all; done
fi
(
    for variable in $variables; do IFS= read -r "$variable" && export "$variable" || exit 125; done
    exec "$@"
)
code=$?
printf '\000%s%03d' "$mark" "$code"
printf '\000%s%03d' "$mark" "$code" >&2
exec sleep 86400
"""


class Wrapper:
    """The entrypoint and stdin that run one command under `SCRIPT`."""

    def __init__(self, command: Command) -> None:
        self.mark = secrets.token_hex(16)
        for credential in command.credentials:
            if re.search(r"[\n\0]", credential.value):
                raise InvalidInput(f"The credential for {credential.variable} must be a single line of text.")
        self.stdin = "".join(f"{each.value}\n" for each in command.credentials).encode() + command.stdin
        variables = " ".join(each.variable for each in command.credentials)
        self.entrypoint = ["/bin/sh", "-c", SCRIPT, "sandbox", self.mark, variables]


class Output:
    """Splits one of the script's streams into the command's own output and its exit code."""

    def __init__(self, mark: str) -> None:
        self._mark = b"\0" + mark.encode()
        self._ending = re.compile(re.escape(self._mark) + rb"(\d{3})")
        self._held = b""
        self.code: int | None = None

    def feed(self, data: bytes) -> bytes:
        """Return the bytes that are surely the command's. An end that could begin the mark waits for more."""
        if self.code is not None:
            return b""
        data, self._held = self._held + data, b""
        if ending := self._ending.search(data):
            self.code = int(ending[1])
            return data[: ending.start()]
        start = data.rfind(b"\0", -len(self._mark) - 2)
        if start >= 0 and self._mark.startswith(data[start : start + len(self._mark)]):
            data, self._held = data[:start], data[start:]
        return data

    def rest(self) -> bytes:
        """Return the bytes that were kept back, once the stream has ended without the mark."""
        rest, self._held = self._held, b""
        return rest
