"""Running commands in the container sandbox, and in an ordinary container to compare."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from subsched_dagster.home import Home
from subsched_dagster.sandbox.base import Command, Exit, Listener
from subsched_dagster.sandbox.container import ContainerSandbox
from subsched_dagster.sandbox.reaping import reap


@dataclass
class Result:
    exit: Exit | None = None
    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    notes: list = field(default_factory=list)

    @property
    def text(self):
        return self.stdout.decode().strip()


class Box:
    def __init__(self, engine, workspace, scope="home", **settings):
        self.engine, self.workspace = engine, workspace
        self.home = Home.at(Path(os.environ["SUBSCHED_HOME"] + f"-{scope}"))
        self.sandbox = ContainerSandbox(engine.isolation(**settings), self.home)

    def reap(self, owner):
        reap(self.home, owner)

    def leftovers(self):
        return self.engine.leftovers()

    def described(self):
        """All that the backend shows of the running sandbox to whoever may ask it."""
        sandbox, _ = containers(self.engine)
        return f"{sandbox.attrs} {sandbox.top()} {list(self.engine.client.events(since=1, until=int(time.time())))}"

    def image_of(self, name):
        return name

    def run(self, script, *, result=None, listen=None, **command):
        """Run a shell script, or a tuple of arguments. `listen` replaces some of the listener's callbacks."""
        result = result or Result()
        argv = ("sh", "-c", script) if isinstance(script, str) else script
        callbacks = {"stdout": result.stdout.extend, "stderr": result.stderr.extend, "note": result.notes.append}
        command = Command(argv, self.workspace, **{"owner": "project/1", "timeout": 120, **command})
        result.exit = self.sandbox.run(command, Listener(**{**callbacks, **(listen or {})}))
        return result

    @contextmanager
    def running(self, script="echo up; sleep 600", **command):
        """Keep a command running during the block, which begins at its first output and gets its future."""
        result, done = Result(), threading.Event()
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(self.run, script, result=result, listen={"should_stop": done.is_set}, **command)
            try:
                while not result.stdout and not future.done():
                    time.sleep(0.02)
                assert result.stdout, future.result()
                yield future
            finally:
                done.set()


def plain(engine, script, **options):
    """The control: the same image with Docker's defaults."""
    container = engine.client.containers.run(engine.image, ["sh", "-c", script], detach=True, user="0", **options)
    container.wait()
    output = container.logs(stderr=False).decode().strip()
    container.remove()
    return output


def containers(engine):
    """The one running sandbox and its proxy, if it has one."""
    found = sorted(engine.client.containers.list(), key=lambda container: container.name.endswith("-proxy"))
    return found[0], found[1] if len(found) > 1 else None
