"""A checkout and its cache, on which `verification.setup` and `verification.commands` run in the sandbox."""

import math
import os
import shlex
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from subsched_dagster.agents.providers import agent_secrets
from subsched_dagster.config.settings import Settings
from subsched_dagster.config.verification import Step
from subsched_dagster.evidence.runs import Outcome, Test
from subsched_dagster.lifecycle.evidence import listing
from subsched_dagster.sandbox.base import Command, Exit, Listener, Sandbox
from subsched_dagster.sandbox.cache import BAKED, CACHE, DOWNLOADS, INSTALLED
from subsched_dagster.sandbox.output import Blanking, Tail
from subsched_dagster.stages.runner.journal import Journal
from subsched_dagster.text import one_line
from subsched_dagster.workspace import files
from subsched_dagster.workspace.repository import Repository
from subsched_dagster.workspace.tracked import TrackedFiles

OUTPUT_TAIL = 8000
_GIT = ("git", "-c", "safe.directory=*")


@dataclass(frozen=True)
class Trial:
    command: str
    ended: Exit
    output: str
    is_setup: bool
    seconds: float = 0
    cases: Sequence[tuple[Test, Outcome]] = ()
    """The tests in the reports that it wrote."""
    problem: str = ""
    """Why one of those could not be read."""

    @property
    def failing(self) -> list[str]:
        return list(dict.fromkeys(str(test) for test, outcome in self.cases if outcome == "failed"))

    @property
    def ok(self) -> bool:
        """Whether it has passed. A failed test in its report outweighs its exit code."""
        return self.ended.ok and not self.failing

    @property
    def ending(self) -> str:
        return f"`{self.command}` {self.ended}" + (" against its own report" if self.ended.ok and self.failing else "")

    def __str__(self) -> str:
        return self.ending + (f"; failing: {listing(names, len(names), 5)}" if (names := self.failing) else "")


@dataclass(frozen=True)
class Bench:
    sandbox: Sandbox
    settings: Settings
    checkout: Path
    cache: Path
    owner: str
    journal: Journal
    should_stop: Callable[[], bool] = lambda: False

    @property
    def cache_inside(self) -> str:
        """The cache's path, as a command sees it."""
        return CACHE if self.settings.isolation.contained else str(self.cache)

    def set_up(self, *, install: bool = True) -> list[Trial]:
        """Run `verification.setup`, the only commands of a gate that have a network."""
        self._make_cache()
        if not (install and (steps := self.settings.verification.setup_steps)):
            return []
        files.remove(self.cache / INSTALLED)
        if self.settings.isolation.contained and not os.path.lexists(self.cache / DOWNLOADS):
            copy = ("sh", "-c", f'test ! -d {BAKED} || cp -R {BAKED} "$XDG_CACHE_HOME"')
            self.sandbox.run(self._command(copy, None), Listener(should_stop=self.should_stop))
        return self._in_turn(steps, self.settings.isolation.allow_hosts)

    def set_up_cleanly(self, repository: Repository, commit: str, *, clean: bool = True) -> list[Trial]:
        """Set up a checkout of `commit`, and undo what that does to the files that git tracks."""
        if not self.settings.verification.setup:
            return self.set_up()
        self._make_cache()  # work may outlive its cache, as when its folder is fenced
        before = commit if clean else self._stash()
        tracked = TrackedFiles(repository, commit, self.checkout)
        trials = self.set_up()
        if before and (touched := tracked.touched()):
            self.journal.say(f"Undoing what the setup did to {one_line(', '.join(touched))}, which git tracks")
            self.restore(before)
        return trials

    def gate(self) -> list[Trial]:
        trials = self.set_up()
        if all(trial.ended.ok for trial in trials):
            with self.serving() as bench:
                trials += bench._in_turn(self.settings.verification.gate_steps, None)
        return trials

    @contextmanager
    def serving(self) -> Iterator["Bench"]:
        """Give a bench whose commands reach a fresh set of `verification.services`."""
        listener = Listener(note=self.journal.say, should_stop=self.should_stop)
        with self.sandbox.serving(self.settings.verification.services, self.owner, listener) as sandbox:
            yield replace(self, sandbox=sandbox)

    def _make_cache(self) -> None:
        self.cache.mkdir(parents=True, exist_ok=True)
        self.cache.chmod(0o700)

    def _stash(self) -> str | None:
        """Name the tracked files as they are now, for `restore`. None in the middle of a merge."""
        name, git = Tail(100), shlex.join(_GIT)
        script = f"{git} update-index -q --refresh >/dev/null; {git} stash create"  # it fails on a stale index
        ended = self.sandbox.run(self._command(("sh", "-c", script), None), Listener(stdout=name.feed))
        return (str(name) or "HEAD") if ended.ok else None

    def restore(self, commit: str, without: Collection[str] = ()) -> None:
        """Put the commit's files back, and then remove some of them. What git does not track stays."""
        script = (
            shlex.join((*_GIT, "restore", "--quiet", "--worktree", f"--source={commit}", ".")) + "; xargs -0 rm -f --"
        )
        names = b"".join(os.fsencode(path) + b"\0" for path in without)
        self.sandbox.run(replace(self._command(("sh", "-c", script), None), stdin=names), Listener())

    def _in_turn(self, steps: Sequence[Step], hosts: tuple[str, ...] | None) -> list[Trial]:
        """Run the commands in order, up to the first that fails."""
        trials: list[Trial] = []
        for step in steps:
            trials.append(self.attempt(step, hosts))
            if not trials[-1].ended.ok:
                break
        return trials

    def _command(self, argv: tuple[str, ...], hosts: tuple[str, ...] | None) -> Command:
        timeout = self.settings.verification.timeout_seconds
        return Command(argv, self.checkout, self.owner, timeout, env={"CI": "true"}, hosts=hosts, cache=self.cache)

    def attempt(
        self,
        step: Step,
        hosts: tuple[str, ...] | None = None,
        kept: int = OUTPUT_TAIL,
        *,
        pytest_options: str = "",
        timeout: float | None = None,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> Trial:
        """Run a command. `timeout` can only shorten the settings' own, and `meanwhile` is called again and again."""
        output, started = Tail(kept), time.monotonic()
        notes: list[str] = []

        def receive(chunk: bytes) -> None:
            output.feed(chunk)
            self.journal.write(chunk)

        def note(text: str) -> None:
            notes.append(text)
            self.journal.say(text)

        def should_stop() -> bool:
            meanwhile()
            return self.should_stop()

        self.journal.say(f"$ {step}")
        enter = ("sh", "-c", 'cd "./$0" && exec "$@"', step.directory) if step.directory else ()
        command = self._command((*enter, *shlex.split(step.run)), hosts)
        env = {**command.env, **self.settings.verification.env, **step.env}
        if pytest_options:
            env["PYTEST_ADDOPTS"] = f"{env.get('PYTEST_ADDOPTS', '')} {pytest_options}".strip()
        limit = min(command.timeout, timeout or math.inf)
        command = replace(command, env=env, timeout=limit, installs=hosts is not None)
        # It is given no secret, but an agent may have written its own into a file.
        secrets = agent_secrets(self.settings)
        stdout, stderr = Blanking(secrets, receive), Blanking(secrets, receive)
        try:
            ended = self.sandbox.run(command, Listener(stdout.feed, stderr.feed, note, should_stop))
        finally:
            stdout.flush()
            stderr.flush()
        said, seconds = "\n".join([str(output), *notes[:5]]).strip(), time.monotonic() - started
        trial = Trial(str(step), ended, said, hosts is not None, seconds)
        self.journal.say(f"{trial} after {seconds:.1f} s")
        return trial
