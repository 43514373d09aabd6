"""Asks Codex's app server for the account's kind and quota, and to renew the login. No model is called.

It runs in a container of its own that has no workspace, prompt or model: only the pinned CLI and the auth folder.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from subsched_dagster.agents.codex.agent import QUIET
from subsched_dagster.agents.codex.hosts import CALL_HOSTS, LOGIN_HOST
from subsched_dagster.agents.codex.limits import RateLimits
from subsched_dagster.lifecycle.outcome import Reading
from subsched_dagster.sandbox.base import Command, Listener, Sandbox
from subsched_dagster.sandbox.output import Lines

TIMEOUT_SECONDS = 40


class _Login(BaseModel):
    type: str


class _Result(BaseModel):
    account: _Login | None = None
    allowed: bool | None = Field(None, alias="ordinaryUsageAllowed")
    limits: RateLimits | None = Field(None, alias="rateLimits")


class _Reply(BaseModel):
    id: int
    result: _Result = _Result.model_validate({})


@dataclass(frozen=True)
class Account:
    type: str | None
    """`chatgpt` for a subscription; none if the server did not say."""
    reading: Reading | None


def read_account(sandbox: Sandbox, folder: Path, owner: str, *, renew: bool) -> Account:
    """Return the account of the login in `folder`. Its file may be rewritten, so the caller holds the login's lock."""
    results: dict[int, _Result] = {}

    def receive(line: str) -> None:
        with suppress(ValidationError):
            reply = _Reply.model_validate_json(line)
            results[reply.id] = reply.result

    argv = ("sh", "-c", Path(__file__).with_suffix(".sh").read_text(), "codex", *QUIET)
    env, hosts = {"REFRESH": str(renew).lower()}, (*CALL_HOSTS, LOGIN_HOST)
    sandbox.run(Command(argv, folder, owner, TIMEOUT_SECONDS, env=env, hosts=hosts), Listener(Lines(receive).feed))
    login, usage = results.get(1), results.get(2)
    reading = usage.limits.reading if usage and usage.limits else None
    if usage and usage.allowed is False and reading and reading.windows and all(w.used < 100 for w in reading.windows):
        # The flag outranks the percentages. With no full window to give a reset, it holds until the next reading.
        reading = reading.but(windows=(reading.windows[0].but(used=100, resets_at=None), *reading.windows[1:]))
    return Account(login.account.type if login and login.account else None, reading)
