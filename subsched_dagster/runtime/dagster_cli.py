"""Runs Dagster's command line, as `python -m dagster` does, with less time spent on collecting garbage."""

import atexit
import gc
import runpy


def collect_rarely() -> None:
    """Keep the garbage collector from walking the objects of Dagster's import again and again.

    They live as long as the process. Python would walk them all several times while it starts, and again as it exits.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main() -> None:
    collect_rarely()
    runpy.run_module("dagster", run_name="__main__")


if __name__ == "__main__":
    main()
