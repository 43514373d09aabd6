"""HTTP plumbing: sockets in, requests out."""

import gzip
import socket
import socketserver
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit

from .messages import Reply, Request


class Server(socketserver.ThreadingTCPServer):
    request_queue_size = 128

    def __init__(self, host, answer):
        super().__init__((host, 0), Handler)
        self.url = f"http://{host}:{self.server_address[1]}"
        self.answer = answer
        self.requests = []
        self.errors = []
        self._connections = set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.shutdown()
        # Idle keep-alive connections would hold their threads for ever.
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()

    def process_request(self, request, client_address):
        self._connections.add(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        self._connections.discard(request)
        super().shutdown_request(request)

    def handle_error(self, request, client_address):
        # Tests kill clients on purpose.
        if not isinstance(error := sys.exception(), ConnectionError):
            self.errors.append(error)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        target = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, unquote(target.path), dict(parse_qsl(target.query)), headers, self._body())
        try:
            reply = self.server.answer(request)
        except BaseException as error:  # pytest's own failures are not Exceptions
            self.server.errors.append(error)
            reply = Reply(500, f"The GitHub double broke: {error!r}".encode())
        request.status = reply.status
        self.server.requests.append(request)
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        if reply.status != 304:
            self.send_header("content-length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def _body(self):
        if self.headers.get("transfer-encoding", "").lower() == "chunked":
            chunks = []
            while size := int(self._line().split(b";")[0], 16):
                chunks.append(self._exactly(size))
                self._line()
            while self._line().strip():
                pass
            body = b"".join(chunks)
        else:
            body = self._exactly(int(self.headers.get("content-length", 0)))
        return gzip.decompress(body) if self.headers.get("content-encoding") in ("gzip", "x-gzip") else body

    def _line(self):
        line = self.rfile.readline()
        if not line.endswith(b"\n"):
            raise ConnectionAbortedError
        return line

    def _exactly(self, size):
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionAbortedError
        return data

    def log_message(self, format, *args):
        pass
