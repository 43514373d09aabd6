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
    """Ctrl-C. With a plain `KeyboardInterrupt` that has passed through an `exec`, Python ignores the exit code."""


def exit_at_once() -> None:
    """Exit on a signal with no clean-up, for start-up. An exception would be garbled by whichever import it hit."""
    _handle(lambda *_: os._exit(EXIT_CODE))


@contextmanager
def unwinding() -> Iterator[None]:
    """Turn a signal into an exception, so that the command cleans up before it exits."""
    arrived, report = False, sys.unraisablehook

    def interrupt(*_: object) -> None:
        nonlocal arrived
        arrived = True
        raise Interrupt

    def repeat(lost: "sys.UnraisableHookArgs") -> None:
        """Raise again an interrupt that hit a finalizer, where Python drops it."""
        if lost.exc_type is Interrupt:
            _thread.start_new_thread(_thread.interrupt_main, ())
        else:
            report(lost)

    atexit.register(_ignore)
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


def _ignore() -> None:
    """Let a command that has ended keep its exit code. Python drops its own handlers as it shuts down."""
    _handle(signal.SIG_IGN)


def _handle(handler: Callable[..., None] | signal.Handlers) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)
