import base64
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from subsched_dagster.errors import SubschedError
from subsched_dagster.sandbox import buildkit
from subsched_dagster.sandbox.building import Builder


@pytest.mark.parametrize(
    ("line", "needed"),
    [
        ("RUN --mount=type=cache,target=/c true", True),
        ("run \\\n  # why\n  --mount=type=cache,target=/c true", True),
        ("RUN <<EOF\ntrue\nEOF", True),
        ("RUN cat > /a <<-'END'\nEND", True),
        ("COPY --from=a --chmod=755 a b", True),
        ("FROM --platform=$BUILDPLATFORM a", True),
        ("ARG TARGETARCH", True),
        ("ARG TARGETARCH=amd64", False),
        ("COPY --from=a --chown=1 a b", False),
        ("# RUN --mount=type=cache\nRUN tool --mount $((1 << 2)) <<<word", False),
    ],
)
def test_buildkit_is_used_only_where_it_is_needed(line, needed):
    assert buildkit.is_needed(f"FROM a\n{line}\n") is needed


def test_a_dockerfile_with_mounts_builds_and_can_be_built_on(engine, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("PATH", f"/usr/bin:{os.environ['PATH']}")  # the program that came with the engine
    (tmp_path / "config.json").write_text('{"credHelpers": {"other.test": "absent"}}')
    (root := tmp_path / "root").mkdir()
    (root / "word").write_text("mounted")
    said, start = [], "FROM subsched-test-debian\r\nRUN --mount=source=word,target=/in --mount=type=cache,target=/c"
    builder = Builder(engine.client, said.append, "none")
    (root / "Dockerfile").write_text(f"\ufeff{start} cp /in /out\r\n")
    image = builder.own(root, Path("Dockerfile"))
    assert any("RUN --mount" in line for line in said)
    (root / "Dockerfile").write_text(f"FROM {image}\nRUN grep mounted /out\n")
    builder.own(root, Path("Dockerfile"))
    (root / "Dockerfile").write_text(f"{start} cp /absent /out\n")
    with pytest.raises(SubschedError, match="cannot stat '/absent'"):
        builder.own(root, Path("Dockerfile"))


def test_a_failing_credential_helper_matters_only_to_its_own_registry(engine, tmp_path, monkeypatch):
    seen = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
            self.end_headers()

        def do_HEAD(self):
            self.do_GET()

    servers = [engine.run_server(ThreadingHTTPServer(("127.0.0.1", 0), Refusing)) for _ in range(2)]
    locked, working = (f"127.0.0.1:{server.server_port}" for server in servers)
    scripts = {"out": "echo logged out; exit 1", "odd": "echo hi", "in": """echo '{"Username":"a","Secret":"b"}'"""}
    for name, script in scripts.items():
        (tmp_path / f"docker-credential-{name}").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / f"docker-credential-{name}").chmod(0o755)
    helpers = {locked: "out", working: "in", "odd.test": "odd"}
    (tmp_path / "config.json").write_text(json.dumps({"credsStore": "absent", "credHelpers": helpers}))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:{os.environ['PATH']}")
    builder = Builder(engine.client, print)

    def build(base):
        (tmp_path / "Dockerfile").write_text(f"FROM {base}\n")
        return builder.own(tmp_path, Path("Dockerfile"))

    def build_with_buildkit(base):
        return build(f"{base}\nRUN --mount=type=tmpfs,target=/t true")

    assert build(engine.image) == engine.image
    for fetch in (build, build_with_buildkit, builder.pull):
        with pytest.raises(SubschedError, match=r"docker-credential-out gave no login.*logged out") as refused:
            fetch(f"{locked}/private")
        assert "credential-odd" not in str(refused.value)
        seen.clear()
        with pytest.raises(SubschedError):
            fetch(f"{working}/private")
        assert f"Basic {base64.b64encode(b'a:b').decode()}" in seen
