"""A scripted stand-in for the Anthropic Messages API and for ChatGPT's Codex backend.

Each model call takes one step, a dict with these keys:

    text            the final answer
    bash            a shell command, sent as the tool call that the asking CLI understands
    tool            (name, input); a str input is a Codex custom tool call
    namespace       the group that a Codex tool is in
    status, body    an HTTP error instead of a stream
    headers         more response headers
    fail            an error object inside the stream
    cut             end the stream before its last event
    sleep           seconds to wait before answering
"""

import base64
import gzip
import json
import subprocess
import threading
import time
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler

from tests.rig.model_events import anthropic_events, codex_events

HOSTS = ("api.anthropic.com", "platform.claude.com", "chatgpt.com", "auth.openai.com")
ACCOUNT = "acct-dummy"


def text(answer, **more):
    return {"text": answer, **more}


def bash(command, **more):
    return {"bash": command, **more}


def tool(name, arguments, **more):
    return {"tool": (name, arguments), **more}


def error(status, kind, message, **more):
    return {"status": status, "body": {"type": "error", "error": {"type": kind, "message": message}}, **more}


def dummy_jwt(expires_in=864_000, tag="0"):
    def part(value):
        return base64.urlsafe_b64encode(json.dumps(value).encode()).rstrip(b"=").decode()

    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": ACCOUNT, "chatgpt_user_id": "user-dummy"}
    claims = {"tag": tag, "email": "dev@example.invalid", "exp": int(time.time()) + expires_in}
    return f"{part({'alg': 'none'})}.{part({**claims, 'https://api.openai.com/auth': account})}.ZHVtbXk"


def codex_login(expires_in=864_000):
    """A made-up `auth.json`."""
    tokens = {"id_token": dummy_jwt(), "access_token": dummy_jwt(expires_in), "refresh_token": "dummy-refresh-0"}
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return {"auth_mode": "chatgpt", "last_refresh": now, "tokens": {**tokens, "account_id": ACCOUNT}}


@dataclass
class Request:
    method: str
    host: str
    path: str
    headers: dict
    """With names in lower case."""
    body: dict

    @property
    def is_call(self):
        return self.method == "POST" and self.path.endswith(("/v1/messages", "/responses"))

    @property
    def messages(self):
        return self.body.get("messages") or self.body.get("input") or []

    @property
    def prompt(self):
        """All the text in the user's messages, without tool results."""
        contents = [message["content"] for message in self.messages if message.get("role") == "user"]
        blocks = [block for each in contents for block in ([{"text": each}] if isinstance(each, str) else each)]
        return "\n".join(block["text"] for block in blocks if "text" in block)

    @property
    def turn(self):
        """How many answers this conversation has had, for scripts that serve several at once."""
        return sum(m.get("role") == "assistant" or m.get("type", "").endswith("_call") for m in self.messages)


class Model:
    def __init__(self):
        self.requests = []
        account = {"account_routing_override": "NO_CONSTRAINT", "workspace_backend_origin": "https://chatgpt.com"}
        # For all that is not a model call: the end of a path, and its status and JSON.
        self.routes = {
            "/wham/accounts/check": (200, {"accounts": [{"id": ACCOUNT, **account}]}),
            "/codex/models": (200, {"models": []}),
        }
        self.handler = partial(_Handler, self)
        self._lock = threading.Lock()
        self._spent = set()
        self.script([text("Done.")])

    @property
    def calls(self):
        return [request for request in self.requests if request.is_call]

    def script(self, steps):
        """Give steps to take in order, of which the last repeats, or a function from a `Request` to its step."""
        self._steps = steps if callable(steps) else list(steps)

    def answer(self, request):
        """The status, body and headers of the reply."""
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
        if "upgrade" in request.headers:  # Codex tries a WebSocket first; this makes it fall back at once
            return 426, {}, {}
        if request.is_call:
            return self._call(request, number)
        for ending, (status, body) in self.routes.items():
            if request.path.endswith(ending):
                return status, body, {}
        if request.path.endswith("/oauth/token"):
            return self._refresh(request.body, number)
        return 404, {"error": {"type": "not_found_error", "message": "not scripted"}}, {}

    def _call(self, request, number):
        if callable(steps := self._steps):
            step = steps(request)
        else:
            with self._lock:
                step = steps.pop(0) if len(steps) > 1 else steps[0]
        time.sleep(step.get("sleep", 0))
        headers = step.get("headers", {})
        if "status" in step:
            return step["status"], step.get("body", {}), headers
        events = codex_events if request.path.endswith("/responses") else anthropic_events
        stream = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events(step, number, request.body["model"]))
        return 200, "".join(stream).encode(), {"content-type": "text/event-stream", **headers}

    def _refresh(self, body, number):
        """A refresh token works once. That is an assumption about the real services."""
        if not (token := body.get("refresh_token")):
            return 400, {"error": {"code": "invalid_request", "message": "empty refresh_token"}}, {}
        with self._lock:
            if token in self._spent:
                return 401, {"error": {"code": "refresh_token_reused", "message": "reused"}}, {}
            self._spent.add(token)
        jwt = dummy_jwt(tag=str(number))
        tokens = {"id_token": jwt, "access_token": jwt, "refresh_token": f"dummy-refresh-{number}"}
        return 200, {**tokens, "expires_in": 28_800, "scope": body.get("scope", "")}, {}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, model, *args):
        self.model = model
        super().__init__(*args)

    def serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, headers.get("host"), self.path.split("?")[0], headers, self.read_json())
        status, body, more = self.model.answer(request)
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", "content-length": len(data), **more}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def read_json(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.headers.get("transfer-encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                raw += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        if self.headers.get("content-encoding") == "gzip":
            raw = gzip.decompress(raw)
        elif self.headers.get("content-encoding") == "zstd":
            raw = subprocess.run(["zstd", "-dc"], input=raw, capture_output=True, check=True).stdout
        try:
            return json.loads(raw)
        except ValueError:
            return {}

    def log_message(self, *_):
        pass
