"""Drives `claude setup-token` in a sandbox. The token leaves it on standard output, which is never shown."""

import re
import time
from typing import BinaryIO

from subsched_dagster.agents.claude.hosts import LOGIN_HOSTS
from subsched_dagster.agents.claude.terminal import COLUMNS, ROWS, screen_after
from subsched_dagster.agents.subscription import LOGIN_SECONDS, LoginFailed, LoginRequest, Person
from subsched_dagster.sandbox.base import Command, Ending, Listener
from subsched_dagster.sandbox.credentials import MAX_BYTES
from subsched_dagster.text import one_line, printable, tail

EXCHANGE_SECONDS = 60

# `script` gives it a terminal. A plain file is followed because a FIFO does not cross into Docker Desktop's virtual
# machine.
_KEYS = "keys"
_SCRIPT = f"tail -c +1 -f {_KEYS} | script -qefc 'stty cols {COLUMNS} rows {ROWS}; exec claude setup-token' /dev/null"
_ENV = {"TERM": "xterm", "NO_COLOR": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


def log_in(request: LoginRequest) -> str:
    """Show the person a sign-in link, ask for the code that it gives, and return the token for that code."""
    notes: list[str] = []
    argv = ("sh", "-c", _SCRIPT)
    command = Command(argv, request.scratch, request.owner, LOGIN_SECONDS, env=_ENV, hosts=LOGIN_HOSTS, read_only=True)
    with (request.scratch / _KEYS).open("wb", buffering=0) as keys:
        dialogue = _Dialogue(request.person, keys)
        listener = Listener(dialogue.feed, dialogue.feed, notes.append, dialogue.advance, hindered=request.person.say)
        ended = request.sandbox.run(command, listener)
    if ended.ok and (token := dialogue.token):
        return token
    for note in notes:  # the proxy refuses a host even in a login that works, so its notes are shown only on failure
        request.person.say(note)
    ending = "gave no answer" if ended.ending is Ending.STOPPED else f"{ended} and gave no token"
    raise LoginFailed(dialogue.complaint or f"`claude setup-token` {ending}")


class _Dialogue:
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
        """Type the code once it is asked for, and return whether to stop the command.

        After an error, the command would wait for a key for ever.
        """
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
        """What the screen says went wrong, without any token."""
        if error := re.search(r"OAuth error.*", self._screen):
            return one_line(re.sub(r"sk-ant-\S+", "…", error[0]), 500)
        # Once it has the code, anything else on the screen might be a token.
        return "" if self._has_code else tail(" ".join(self._screen.split()), 300)

    def _ask_for_code(self, link: str) -> str:
        self._person.say(f"Open this link in your browser, and sign in with your Claude subscription:\n\n{link}\n")
        while not re.fullmatch(r"[!-~]+#[!-~]+", code := self._person.ask("Paste the code that it shows: ").strip()):
            self._person.say("That is not the whole code, which has a # in the middle.")
        return code
