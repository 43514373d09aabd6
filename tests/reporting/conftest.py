import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest


class Receiver(ThreadingHTTPServer):
    """What Apprise's json:// posts to. A path in `broken` answers 500, and /slow never answers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.broken, self.over = [], set(), Event()

    def url(self, path="/"):
        return f"json://me:hunter2@127.0.0.1:{self.server_port}{path}"

    def at(self, path="/"):
        return [message for to, message in self.requests if to == path]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append((self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
        if self.path == "/slow":
            self.server.over.wait()
            return
        self.send_response(500 if self.path in self.server.broken else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.delenv("SUBSCHED_NOTIFY_URLS", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Receiver() as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()
