"""The `subsched` command."""

import sys
from contextlib import suppress

from subsched_dagster.cli import interrupts
from subsched_dagster.errors import SubschedError, is_disk_full


def main() -> None:
    interrupts.exit_at_once()
    from subsched_dagster.cli import quick

    with suppress(BrokenPipeError):  # its reader has had enough
        if not quick.answered(sys.argv[1:]):
            _run_command()


def _run_command() -> None:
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
