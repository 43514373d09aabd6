"""Runs a short script in a sandbox with an empty workspace, to test the sandbox or its image."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from subsched_dagster.errors import SubschedError
from subsched_dagster.sandbox.base import Command, Exit, Listener, Sandbox
from subsched_dagster.sandbox.kubernetes.cluster import Cluster
from subsched_dagster.sandbox.output import Tail

_CURE = (
    "The engine must share that folder and keep its owner: put SUBSCHED_HOME on a local disk that it shares. "
    "On Linux, use Docker Engine in place of Docker Desktop (`docker context use default`)."
)
_CURE_IN_A_CLUSTER = "Use a ReadWriteMany volume that shows a write on every node at once, and keeps a file's owner."


def probe(
    sandbox: Sandbox,
    parent: Path,
    owner: str,
    script: str,
    hosts: tuple[str, ...] | None = None,
    note: Callable[[str], None] = Listener.note,
) -> tuple[Exit, str]:
    """Run a shell script in a temporary folder under `parent`, and return how it ended and what it printed."""
    parent.mkdir(parents=True, exist_ok=True)
    output = Tail(100_000)
    with tempfile.TemporaryDirectory(prefix="probe-", dir=parent) as empty:
        command = Command(("sh", "-c", script), Path(empty), owner, 60, hosts=hosts, read_only=True)
        return sandbox.run(command, Listener(output.feed, output.feed, note)), str(output)


def check_writing(sandbox: Sandbox, parent: Path, owner: str) -> None:
    """Check that a sandbox sees a workspace's files, and that what it writes there is then the operator's."""
    parent.mkdir(parents=True, exist_ok=True)
    output, cure = Tail(500), _CURE_IN_A_CLUSTER if Cluster.find() else _CURE
    with tempfile.TemporaryDirectory(prefix="probe-", dir=parent, ignore_cleanup_errors=True) as folder:
        Path(folder, "given").touch()
        written = Path(folder, "written")
        # Git refuses a repository that seems to be another user's.
        script = 'cp given written && if [ ! -O . ]; then echo "it is not the folder\'s owner"; exit 1; fi'
        ended = sandbox.run(Command(("sh", "-c", script), Path(folder), owner, 60), Listener(output.feed, output.feed))
        if not ended.ok:
            raise SubschedError(f"a sandbox cannot work in {parent} ({str(output).strip() or ended.ending}). {cure}")
        if not written.exists():
            raise SubschedError(f"what a sandbox writes does not arrive in {parent}. {cure}")
        if (uid := written.stat().st_uid) != os.geteuid():
            raise SubschedError(f"what a sandbox writes belongs to user {uid}, and you are {os.geteuid()}. {cure}")
