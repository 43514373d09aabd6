"""One port 443 for several stand-in servers, each with a certificate from the test engine's throw-away CA."""

import secrets
import socketserver
import ssl
import subprocess
import sys
from http.server import BaseHTTPRequestHandler


class Https(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, address, state, scratch):
        super().__init__((address, 443), None)
        self._state, self._scratch = state, scratch
        self._sites = {}
        self._front = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._front.sni_callback = self._choose

    def add(self, names, handler):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self._certify(names))
        context.handler = handler
        self._sites.update(dict.fromkeys(names, context))

    def finish_request(self, request, client_address):
        with self._front.wrap_socket(request, server_side=True) as connection:
            connection.context.handler(connection, client_address, self)

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # a client that hangs up is not news
            super().handle_error(request, client_address)

    def _choose(self, connection, name, _):
        if name not in self._sites:
            return ssl.ALERT_DESCRIPTION_UNRECOGNIZED_NAME
        connection.context = self._sites[name]
        return None

    def _certify(self, names):
        stem = self._scratch / secrets.token_hex(4)
        certificate, key = stem.with_suffix(".pem"), stem.with_suffix(".key")
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=stand-in"
        argv = [*request.split(), "-out", certificate, "-keyout", key]
        argv += ["-CA", self._state / "ca.pem", "-CAkey", self._state / "ca.key"]
        argv += ["-addext", "basicConstraints=critical,CA:FALSE"]
        argv += ["-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in names)]
        subprocess.run(argv, check=True, capture_output=True)
        return certificate, key


class Hello(BaseHTTPRequestHandler):
    """Answers every GET with `hello`."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("content-length", "5")
        self.end_headers()
        self.wfile.write(b"hello")

    def log_message(self, *_):
        pass
