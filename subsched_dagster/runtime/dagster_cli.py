"""Runs Dagster's command line, as `python -m dagster` does, but with less work as it starts and ends."""

import atexit
import gc
import runpy
from importlib import import_module


def collect_rarely() -> None:
    """Keep the garbage collector from walking the objects of Dagster's import again and again.

    They live as long as the process. Python would walk them all several times while it starts, and again as it exits.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def before_dagster() -> None:
    """Do what makes a process start sooner, if it is done before Dagster is imported."""
    collect_rarely()
    # To find a model's docstrings, pydantic looks through every loaded module, and Dagster loads over a thousand.
    import_module("subsched_dagster.config.settings")


def main() -> None:
    before_dagster()
    runpy.run_module("dagster", run_name="__main__")


if __name__ == "__main__":
    main()
