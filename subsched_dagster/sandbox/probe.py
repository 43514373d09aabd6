"""Runs a short script in a sandbox with an empty workspace, to test the sandbox or its image."""

import tempfile
from pathlib import Path

from subsched_dagster.sandbox.base import Command, Exit, Listener, Sandbox
from subsched_dagster.sandbox.output import Tail


def probe(
    sandbox: Sandbox, parent: Path, owner: str, script: str, hosts: tuple[str, ...] | None = None
) -> tuple[Exit, str]:
    """Run a shell script in a temporary folder under `parent`, and return how it ended and what it printed."""
    parent.mkdir(parents=True, exist_ok=True)
    output = Tail(100_000)
    with tempfile.TemporaryDirectory(prefix="probe-", dir=parent) as empty:
        command = Command(("sh", "-c", script), Path(empty), owner, 60, hosts=hosts, read_only=True)
        return sandbox.run(command, Listener(output.feed, output.feed)), str(output)
