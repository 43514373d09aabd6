"""Asks a sandbox a short question, in an empty workspace."""

import tempfile
from pathlib import Path

from subsched_dagster.sandbox.base import Command, Exit, Listener, Sandbox
from subsched_dagster.sandbox.output import Tail


def probe(
    sandbox: Sandbox, parent: Path, owner: str, script: str, hosts: tuple[str, ...] | None = None
) -> tuple[Exit, str]:
    parent.mkdir(parents=True, exist_ok=True)
    output = Tail(100_000)
    with tempfile.TemporaryDirectory(prefix="probe-", dir=parent) as empty:
        command = Command(("sh", "-c", script), Path(empty), owner, 60, hosts=hosts, read_only=True)
        return sandbox.run(command, Listener(output.feed, output.feed)), str(output)
