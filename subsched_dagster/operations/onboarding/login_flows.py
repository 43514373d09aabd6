"""Drives each provider's own login in a sandbox. The secret leaves it on standard output, which is never shown."""

import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from subsched_dagster.errors import SubschedError
from subsched_dagster.operations.onboarding.terminal import COLUMNS, ROWS, screen_after
from subsched_dagster.project import Project
from subsched_dagster.sandbox.base import Command, Ending, Listener, owner_of
from subsched_dagster.sandbox.credentials import MAX_BYTES
from subsched_dagster.sandbox.output import Lines, Tail
from subsched_dagster.text import one_line, printable, tail

CLAUDE_HOSTS = ("platform.claude.com",)
CODEX_HOSTS = ("auth.openai.com",)
# Longer than Codex's code lasts, so that its own words end the wait.
LOGIN_SECONDS = 20 * 60
EXCHANGE_SECONDS = 60

_CODEX_SCRIPT = "codex login --device-auth >&2 && cat ~/.codex/auth.json"
# `script` gives it a terminal. A plain file is followed because a FIFO does not cross into Docker Desktop's virtual
# machine.
_KEYS = "keys"
_CLAUDE_SCRIPT = (
    f"tail -c +1 -f {_KEYS} | script -qefc 'stty cols {COLUMNS} rows {ROWS}; exec claude setup-token' /dev/null"
)
_CLAUDE_ENV = {"TERM": "xterm", "NO_COLOR": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


@dataclass(frozen=True)
class Person:
    say: Callable[[str], None]
    ask: Callable[[str], str]


def codex_device_login(project: Project, person: Person) -> str:
    auth, said = Tail(MAX_BYTES), Lines(person.say)
    with _scratch(project) as scratch:
        argv, owner = ("sh", "-c", _CODEX_SCRIPT), owner_of(project.name, "-login")
        command = Command(argv, scratch, owner, LOGIN_SECONDS, hosts=CODEX_HOSTS, read_only=True)
        ended = project.sandbox.run(command, Listener(auth.feed, said.feed, person.say))
    said.flush()
    if not ended.ok:
        raise _failure("codex", f"`codex login` {ended}")
    return str(auth)


def claude_setup_token(project: Project, person: Person) -> str:
    notes: list[str] = []
    with _scratch(project) as scratch, (scratch / _KEYS).open("wb", buffering=0) as keys:
        dialogue = _ClaudeDialogue(person, keys)
        argv, owner = ("sh", "-c", _CLAUDE_SCRIPT), owner_of(project.name, "-login")
        command = Command(argv, scratch, owner, LOGIN_SECONDS, env=_CLAUDE_ENV, hosts=CLAUDE_HOSTS, read_only=True)
        ended = project.sandbox.run(command, Listener(dialogue.feed, dialogue.feed, notes.append, dialogue.advance))
    if ended.ok and (token := dialogue.token):
        return token
    for note in notes:  # a login that works is refused a host too, so these matter only now
        person.say(note)
    ending = "gave no answer" if ended.ending is Ending.STOPPED else f"{ended} and gave no token"
    raise _failure("claude", dialogue.complaint or f"`claude setup-token` {ending}")


class _ClaudeDialogue:
    """Reads the screen of `claude setup-token`, and types the person's code into it."""

    def __init__(self, person: Person, keys: BinaryIO) -> None:
        self._person, self._keys = person, keys
        self._output, self._screen = b"", ""
        self._has_code = False
        self._deadline = time.monotonic() + 3 * EXCHANGE_SECONDS  # the sandbox has yet to start

    def feed(self, chunk: bytes) -> None:
        self._output = (self._output + chunk)[-MAX_BYTES:]
        self._screen = printable(screen_after(self._output))

    def advance(self) -> bool:
        """Whether to stop it: after an error it would wait for a key for ever."""
        screen = self._screen
        if not self._has_code and (link := re.search(r"(https://\S+/authorize\S*)\s.*Paste code", screen, re.DOTALL)):
            # Marked as a paste, so that none of it is taken for a shortcut.
            self._keys.write(f"\x1b[200~{self._ask_for_code(link[1])}\x1b[201~\r".encode())
            self._has_code, self._deadline = True, time.monotonic() + EXCHANGE_SECONDS
        return "Enter to retry" in screen or time.monotonic() > self._deadline

    @property
    def token(self) -> str | None:
        found = re.search(r"(?<!\S)sk-ant-oat\S+", self._screen)
        return found[0] if found else None

    @property
    def complaint(self) -> str:
        if error := re.search(r"OAuth error.*", self._screen):
            return one_line(re.sub(r"sk-ant-\S+", "…", error[0]), 500)
        # Once it has the code, anything else on the screen might be a token.
        return "" if self._has_code else tail(" ".join(self._screen.split()), 300)

    def _ask_for_code(self, link: str) -> str:
        self._person.say(f"Open this link in your browser, and sign in with your Claude subscription:\n\n{link}\n")
        while not re.fullmatch(r"[!-~]+#[!-~]+", code := self._person.ask("Paste the code that it shows: ").strip()):
            self._person.say("That is not the whole code, which has a # in the middle.")
        return code


@contextmanager
def _scratch(project: Project) -> Iterator[Path]:
    project.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="login-", dir=project.folder) as scratch:
        yield Path(scratch)


def _failure(agent: str, reason: str) -> SubschedError:
    advice = f"Try again, or log in elsewhere and use `subsched login {agent} --stdin`"
    return SubschedError(f"{reason.rstrip('.')}. Nothing was saved. {advice}")
