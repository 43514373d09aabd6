"""A reverse proxy in front of Gitea, which records requests and plays the faults that a test has planned."""

from threading import Timer

import httpx

from tests.rig.github.faults import Plan, Troubled
from tests.rig.github.messages import Reply
from tests.rig.github.server import Server

_PER_HOP = ("host", "connection", "content-length", "content-encoding", "transfer-encoding", "accept-encoding", "date")


class Front(Troubled):
    def __init__(self, gitea):
        super().__init__()
        self._gitea, self._timers = gitea, Plan()
        self._http = httpx.Client(timeout=60, verify=False, trust_env=False)  # it speaks plain HTTP
        self._server = Server(gitea.host, self._answer)
        self.url, self.requests = self._server.url, self._server.requests

    def close(self):
        self._server.stop()
        self._http.close()
        assert self._server.errors == []

    def during(self, match, seconds, callback):
        """Call `callback()` once, this long after a matching request has been passed on."""
        self._timers.add(match, Timer(seconds, callback))

    def _answer(self, request):
        # Without the API's prefix, so that one `match` fits both forges.
        path, request.path = request.path, request.path.removeprefix("/api/v1")
        if request.body == b"0000":  # git's probe before a large body must not use up a fault or a callback
            return self._forward(request, path)
        faults = self._faults.take(request, limit=1)
        if faults and not faults[0].after_effect:
            return faults[0].reply()
        for timer in self._timers.take(request):
            timer.start()
        reply = self._forward(request, path)
        for callback in self._callbacks.take(request) if reply.status < 400 else ():
            callback()
        return faults[0].reply() if faults else reply

    def _forward(self, request, path):
        sent = {"params": request.query, "headers": _end_to_end(request.headers), "content": request.body}
        try:
            response = self._http.request(request.method, self._gitea.url + path, **sent)
        except httpx.TransportError:
            return Reply(502, b"<h1>Bad Gateway</h1>", {"content-type": "text/html"})
        return Reply(response.status_code, response.content, _end_to_end(response.headers))


def _end_to_end(headers):
    return {name: value for name, value in headers.items() if name not in _PER_HOP}
