"""Ends a command with 130 and no traceback, whenever Ctrl-C or a service manager's stop arrives."""

import _thread
import atexit
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

EXIT_CODE = 130


class Interrupt(KeyboardInterrupt):
    """Python ends by the signal, whatever the exit code, once a plain one has passed through an `exec`."""


def exit_at_once() -> None:
    """For while there is nothing to clean up. An exception would be garbled by whichever import it hit."""
    _handle(lambda *_: os._exit(EXIT_CODE))


@contextmanager
def unwinding() -> Iterator[None]:
    arrived, report = False, sys.unraisablehook

    def interrupt(*_: object) -> None:
        nonlocal arrived
        arrived = True
        raise Interrupt

    def repeat(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops what a finalizer raises."""
        if lost.exc_type is Interrupt:
            _thread.start_new_thread(_thread.interrupt_main, ())
        else:
            report(lost)

    atexit.register(exit_at_once)
    sys.unraisablehook = repeat
    try:
        _handle(interrupt)
        yield
    except BaseException as error:
        # A library may have turned it into an error of its own, and `demo` takes it as its normal end.
        if not arrived or (isinstance(error, SystemExit) and not error.code):
            raise
        sys.exit(EXIT_CODE)
    finally:
        sys.unraisablehook = report


def _handle(handler: Callable[..., None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)
