"""Drives `codex login` in a sandbox. The login leaves it on standard output, which is never shown."""

from subsched_dagster.agents.codex.hosts import LOGIN_HOST
from subsched_dagster.agents.subscription import LOGIN_SECONDS, LoginFailed, LoginRequest
from subsched_dagster.sandbox.base import Command, Listener
from subsched_dagster.sandbox.credentials import MAX_BYTES
from subsched_dagster.sandbox.output import Lines, Tail

_ARGV = ("sh", "-c", "codex login --device-auth >&2 && cat ~/.codex/auth.json")
_FIRST = (
    "Device code login must first be enabled on your account: in ChatGPT's security settings, or by your "
    "workspace's admin."
)


def log_in(request: LoginRequest) -> str:
    """Show the person a link and a device code, and return the `auth.json` that their approval gives."""
    request.person.say(_FIRST)
    auth, said = Tail(MAX_BYTES), Lines(request.person.say)
    command = Command(_ARGV, request.scratch, request.owner, LOGIN_SECONDS, hosts=(LOGIN_HOST,), read_only=True)
    ended = request.sandbox.run(command, Listener(auth.feed, said.feed, request.person.say))
    said.flush()
    if not ended.ok:
        raise LoginFailed(f"`codex login` {ended}")
    return str(auth)
