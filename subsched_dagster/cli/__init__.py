"""The `subsched` command.

`--help` loads every module that defines a command. So such a module imports only Typer and this package's light modules
at its top, and each command imports what it works with in its body.
"""

import atexit
import gc
import os
import sys
from io import TextIOWrapper

from subsched_dagster.cli import interrupts
from subsched_dagster.errors import SubschedError, is_disk_full


def main() -> None:
    """Run the command in `sys.argv`. An error that a person is meant to read becomes one line and an exit code."""
    interrupts.exit_at_once()
    gc.set_threshold(50_000)  # imports and a large backlog make many objects, and hardly any garbage
    atexit.register(gc.freeze)  # or Python walks all of them several times as it exits
    if isinstance(sys.stdout, TextIOWrapper):  # an accent must not crash a terminal that is not UTF-8
        sys.stdout.reconfigure(errors="backslashreplace")
    from subsched_dagster.cli import quick

    try:
        if quick.answered(sys.argv[1:]):
            sys.exit(0)
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        os._exit(1)
    from subsched_dagster.cli.app import app
    from subsched_dagster.text import printable

    try:
        with interrupts.unwinding():
            app(prog_name="agent-scheduler" if sys.argv[0].endswith("agent-scheduler") else "subsched")
    except SubschedError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        if not is_disk_full(error):
            raise
        sys.exit(f"error: the disk is full; make room, and run this again ({printable(str(error))})")
