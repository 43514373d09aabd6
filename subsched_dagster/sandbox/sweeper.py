"""Removes a sandbox's containers if the command that started them is killed. A task's are the daemon's to remove."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from subsched_dagster.sandbox import engine

# Its stdin closes when the command dies, even by SIGKILL. Until then it is only a shell.
_WAIT = 'read -r _; exec "$@"'


@contextmanager
def swept_after_a_kill(sandbox: str) -> Iterator[None]:
    argv = ["/bin/sh", "-c", _WAIT, "sh", sys.executable, "-P", "-m", __name__, sandbox]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as sweeper:
        try:
            yield
        finally:
            sweeper.kill()


if __name__ == "__main__":
    engine.remove(engine.connect(), {"subsched.sandbox": sys.argv[1]})
