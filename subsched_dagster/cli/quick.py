"""Answers a plain `status` from the kept report, without importing Typer or any model."""

import subprocess
from pathlib import Path

from subsched_dagster.cli.status_text import show_status
from subsched_dagster.glance import Glance
from subsched_dagster.home import Home


def answered(arguments: list[str]) -> bool:
    """Print the kept report if the arguments ask for a plain `status` and it is current. Return whether it did."""
    directory, words = (
        (arguments[1], arguments[2:]) if arguments[:1] == ["--repository"] and arguments[1:] else (".", arguments)
    )
    if words[:1] != ["status"] or not set(words[1:]) <= {"--json", "-v", "--verbose"}:
        return False
    if (home := Home.named()).exposed:  # the real command makes it private, or refuses it
        return False
    try:
        found = subprocess.run(
            ["git", "-C", directory, "rev-parse", "--show-toplevel"], capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        return False
    root = Path(found.stdout.decode(errors="surrogateescape").removesuffix("\n")).resolve()
    if report := Glance(home, root).recall():
        show_status(report, as_json="--json" in words, verbose=bool({"-v", "--verbose"} & set(words)))
    return report is not None
