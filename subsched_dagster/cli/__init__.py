"""The `subsched` command."""

import signal
import sys

from subsched_dagster.errors import SubschedError
from subsched_dagster.text import printable


def main() -> None:
    from subsched_dagster.cli.app import app

    for number in (signal.SIGINT, signal.SIGTERM):  # a script's or a service manager's stop is as clean as Ctrl-C
        signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="subsched")
    except SubschedError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
