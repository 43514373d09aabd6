"""What the benchmarks that run the daemon share: a home of their own, and a report."""

import json
import os
import shutil
import signal
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.rig.site import isolated_environment


@contextmanager
def scratch_home(name):
    """Replaces this process's environment. The folder is kept if the block raises or exits."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix=f"{name}-")).resolve()
    print(f"Working in {folder}, which is kept on a failure.", file=sys.stderr)
    environment = isolated_environment(folder)
    os.environ.clear()
    os.environ.update(environment)
    yield folder
    shutil.rmtree(folder)


def conclude(report, *, met):
    print(json.dumps(report, indent=2))
    if not met:
        sys.exit(1)
