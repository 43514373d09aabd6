"""A checkout and its cache, on which `verification.setup` and `verification.commands` run in the sandbox."""

import os
import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from subsched_dagster.config.settings import Settings
from subsched_dagster.sandbox.base import Command, Exit, Listener, Sandbox
from subsched_dagster.sandbox.cache import BAKED, DOWNLOADS, INSTALLED
from subsched_dagster.sandbox.output import Tail
from subsched_dagster.stages.runner.journal import Journal
from subsched_dagster.workspace import files

OUTPUT_TAIL = 8000
_GIT = ("git", "-c", "safe.directory=*")


@dataclass(frozen=True)
class Trial:
    command: str
    ended: Exit
    output: str
    is_setup: bool

    def __str__(self) -> str:
        return f"`{self.command}` {self.ended}"


@dataclass(frozen=True)
class Bench:
    sandbox: Sandbox
    settings: Settings
    checkout: Path
    cache: Path
    owner: str
    journal: Journal
    should_stop: Callable[[], bool] = lambda: False

    def set_up(self, *, install: bool = True) -> list[Trial]:
        """Run `verification.setup`, the only commands of a gate that have a network."""
        self.cache.mkdir(parents=True, exist_ok=True)
        self.cache.chmod(0o700)
        if not (install and (lines := self.settings.verification.setup)):
            return []
        files.remove(self.cache / INSTALLED)
        if self.settings.isolation.backend == "container" and not os.path.lexists(self.cache / DOWNLOADS):
            copy = ("sh", "-c", f'test ! -d {BAKED} || cp -R {BAKED} "$XDG_CACHE_HOME"')
            self.sandbox.run(self._command(copy, None), Listener(should_stop=self.should_stop))
        return self._in_turn(lines, self.settings.isolation.allow_hosts)

    def gate(self) -> list[Trial]:
        trials = self.set_up()
        if all(trial.ended.ok for trial in trials):
            trials += self._in_turn(self.settings.verification.commands, None)
        return trials

    def stash(self) -> str | None:
        """Name the tracked files as they are now, for `restore`. None in the middle of a merge."""
        name, git = Tail(100), shlex.join(_GIT)
        script = f"{git} update-index -q --refresh >/dev/null; {git} stash create"  # it fails on a stale index
        ended = self.sandbox.run(self._command(("sh", "-c", script), None), Listener(stdout=name.feed))
        return (str(name) or "HEAD") if ended.ok else None

    def restore(self, commit: str) -> None:
        """Put the commit's files back. What git does not track stays."""
        restore = (*_GIT, "restore", "--quiet", "--worktree", f"--source={commit}", ".")
        self.sandbox.run(self._command(restore, None), Listener())

    def _in_turn(self, lines: Sequence[str], hosts: tuple[str, ...] | None) -> list[Trial]:
        """Run the commands in order, up to the first that fails."""
        trials: list[Trial] = []
        for line in lines:
            trials.append(self.attempt(line, hosts))
            if not trials[-1].ended.ok:
                break
        return trials

    def _command(self, argv: tuple[str, ...], hosts: tuple[str, ...] | None) -> Command:
        timeout = self.settings.verification.timeout_seconds
        return Command(argv, self.checkout, self.owner, timeout, env={"CI": "true"}, hosts=hosts, cache=self.cache)

    def attempt(self, line: str, hosts: tuple[str, ...] | None = None, kept: int = OUTPUT_TAIL) -> Trial:
        output, started = Tail(kept), time.monotonic()
        notes: list[str] = []

        def receive(chunk: bytes) -> None:
            output.feed(chunk)
            self.journal.write(chunk)

        def note(text: str) -> None:
            notes.append(text)
            self.journal.say(text)

        self.journal.say(f"$ {line}")
        command = self._command(tuple(shlex.split(line)), hosts)
        ended = self.sandbox.run(command, Listener(receive, receive, note, self.should_stop))
        trial = Trial(line, ended, "\n".join([str(output), *notes[:5]]).strip(), is_setup=hosts is not None)
        self.journal.say(f"{trial} after {time.monotonic() - started:.1f} s")
        return trial
