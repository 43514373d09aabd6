"""Keeps the machine from sleeping while work runs, where it has a tool for that."""

import shutil
import subprocess
from contextlib import ExitStack

from subsched_dagster.sandbox.tether import tethered

_INHIBITORS = (
    ("caffeinate", "-i", "-s"),
    ("systemd-inhibit", "--what=sleep:idle", "--who=subsched", "--why=Agents are working", "sleep", "infinity"),
)


class StayAwake:
    def __init__(self) -> None:
        self._held: ExitStack | None = None

    def hold(self, wanted: bool) -> None:
        """Start or stop keeping the machine awake."""
        if not wanted:
            self.close()
        elif self._held is None:
            self._held = ExitStack()
            if argv := next((argv for argv in _INHIBITORS if shutil.which(argv[0])), None):
                self._held.enter_context(tethered(argv, stdin=subprocess.DEVNULL))

    def close(self) -> None:
        if self._held:
            self._held.close()
        self._held = None
