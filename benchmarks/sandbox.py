"""Times a sandbox's start plus its confirmed removal. Usage: sandbox.py IMAGE PROXY_IMAGE"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from subsched_dagster.config.isolation import Isolation
from subsched_dagster.home import Home
from subsched_dagster.sandbox import engine
from subsched_dagster.sandbox.base import Command, Listener
from subsched_dagster.sandbox.container import ContainerSandbox

TRIALS = 10

image, proxy_image = (engine.connect().images.get(name).id for name in sys.argv[1:3])
with tempfile.TemporaryDirectory() as folder:
    isolation = Isolation(backend="container", image=image, proxy_image=proxy_image)
    sandbox = ContainerSandbox(isolation, Home(Path(folder)))
    for kind, hosts in {"no network": None, "own network and proxy": ("example.test",)}.items():
        seconds = []
        for _ in range(TRIALS):
            started = time.monotonic()
            assert sandbox.run(Command(("true",), Path(folder), "benchmark/1", 60, hosts=hosts), Listener()).ok
            seconds.append(time.monotonic() - started)
        print(f"{kind}: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s of {TRIALS}")
