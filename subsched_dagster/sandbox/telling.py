"""Says why a command cannot start yet, whoever has started it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from subsched_dagster.config.verification import Service
from subsched_dagster.sandbox.base import Command, Exit, Listener, Sandbox


@dataclass(frozen=True)
class TellingSandbox:
    sandbox: Sandbox
    say: Callable[[str], None]

    @contextmanager
    def serving(self, services: Mapping[str, Service], owner: str, listener: Listener) -> Iterator[Sandbox]:
        with self.sandbox.serving(services, owner, replace(listener, hindered=self.say)) as beside:
            yield replace(self, sandbox=beside)

    def run(self, command: Command, listener: Listener) -> Exit:
        return self.sandbox.run(command, replace(listener, hindered=self.say))
