"""A name server that knows only what a test tells it, and remembers every question."""

import socket
import socketserver
import struct

A, AAAA = 1, 28


class Names(socketserver.UDPServer):
    def __init__(self, address):
        super().__init__((address, 53), _Handler)
        self.addresses = {}
        self.asked = []


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        query, connection = self.request
        labels, end = [], 12
        while size := query[end]:
            labels.append(query[end + 1 : end + 1 + size].decode(errors="replace"))
            end += size + 1
        name, kind = ".".join(labels).lower(), int.from_bytes(query[end + 1 : end + 3])
        self.server.asked.append(name)

        address, answer = self.server.addresses.get(name), b""
        if address and kind == (AAAA if ":" in address else A):
            data = socket.inet_pton(socket.AF_INET6 if kind == AAAA else socket.AF_INET, address)
            answer = struct.pack(">HHHLH", 0xC00C, kind, 1, 60, len(data)) + data  # 0xC00C points at the question
        flags = 0x8180 if address else 0x8183  # no error, or no such name
        header = query[:2] + struct.pack(">5H", flags, 1, bool(answer), 0, 0)
        connection.sendto(header + query[12 : end + 5] + answer, self.client_address)
