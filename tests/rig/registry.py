"""A stand-in package registry for pip and npm, with one third-party package for each: `leftpad`."""

import hashlib
import io
import json
import os
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler
from pathlib import Path

HOST = "packages.test"


def leftpad_wheel():
    members = {
        "leftpad.py": "def pad(text, width):\n    return text.rjust(width)\n",
        "leftpad-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: leftpad\nVersion: 1.0\n",
        "leftpad-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "leftpad-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return data.getvalue()


def leftpad_tarball():
    members = {
        "package.json": '{"name": "leftpad", "version": "1.0.0"}',
        "index.js": "exports.pad = (t, w) => t.padStart(w)",
    }
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in members.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def serve_registry(engine):
    """Returns the list of paths that get asked for."""
    wheels = {path.name: path.read_bytes() for path in Path(os.environ["SUBSCHED_TEST_ENGINE"], "wheels").iterdir()}
    wheels["leftpad-1.0-py3-none-any.whl"] = leftpad_wheel()
    tarball = leftpad_tarball()
    dist = {"tarball": f"https://{HOST}/files/leftpad.tgz", "shasum": hashlib.sha1(tarball).hexdigest()}
    versions = {"1.0.0": {"name": "leftpad", "version": "1.0.0", "dist": dist}}
    pages = {f"/files/{name}": data for name, data in {**wheels, "leftpad.tgz": tarball}.items()}
    pages["/npm/leftpad"] = json.dumps(
        {"name": "leftpad", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
    ).encode()
    for name in wheels:
        page = f"/simple/{name.partition('-')[0].lower().replace('_', '-')}/"
        pages[page] = pages.get(page, b"") + f'<a href="/files/{name}">{name}</a>'.encode()
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = pages.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("content-type", "text/html" if self.path.startswith("/simple") else "application/json")
            self.send_header("content-length", str(len(body)))
            self.send_header("cache-control", "max-age=31536000" if self.path.startswith("/files") else "no-store")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    engine.serve_https(HOST, handler=Handler)
    return asked
