"""Failures and callbacks that a test has planned for later requests."""

import threading
from dataclasses import dataclass
from http.client import responses

from .messages import Refusal, Reply, json_reply


@dataclass
class Fault:
    status: int
    headers: dict
    body: dict | str | bytes | None
    after_effect: bool

    def reply(self):
        if self.body is None:
            limited = self.status == 429 or (self.status == 403 and self._says_wait())
            message = "API rate limit exceeded" if limited else responses.get(self.status, "Error")
            reply = Refusal(self.status, message).reply()
        elif isinstance(self.body, dict):
            reply = json_reply("BasicError", self.body, self.status)
        else:
            body = self.body.encode() if isinstance(self.body, str) else self.body
            reply = Reply(self.status, body, {"content-type": "text/html"})
        reply.headers |= self.headers
        return reply

    def _says_wait(self):
        return "retry-after" in self.headers or self.headers.get("x-ratelimit-remaining") == "0"


class Plan:
    """Things that wait for a matching request; the earliest planned goes first."""

    def __init__(self):
        self._lock = threading.Lock()
        self._waiting = []

    def add(self, match, thing, times=1):
        with self._lock:
            self._waiting.append([match, thing, times])

    def clear(self):
        with self._lock:
            self._waiting.clear()

    def take(self, request, limit=None):
        line = f"{request.method} {request.path}"
        with self._lock:
            due = [entry for entry in self._waiting if entry[0] in line and entry[2] != 0][:limit]
            for entry in due:
                if entry[2] is not None:
                    entry[2] -= 1
        return [thing for _, thing, _ in due]


class Troubled:
    """A server for which a test plans faults and callbacks."""

    def __init__(self):
        self._faults, self._callbacks = Plan(), Plan()

    def fail(self, status, times=1, match="", headers=None, body=None, after_effect=False):
        """Answer with an error where "METHOD path" contains `match`; with `times=None`, until `heal()`."""
        headers = {name.lower(): str(value) for name, value in (headers or {}).items()}
        self._faults.add(match, Fault(status, headers, body, after_effect), times)

    def heal(self):
        self._faults.clear()

    def on(self, match, callback):
        """Call `callback()` once, after a matching request has taken effect and before its reply is sent."""
        self._callbacks.add(match, callback)
