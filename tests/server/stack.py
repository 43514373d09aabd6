"""The shipped Compose stack, driven as docs/deployment.md says."""

import json
import os
import secrets
import shutil
import subprocess
from pathlib import Path

import httpx

from subsched_dagster.runtime.worker_image import engine_socket
from tests.rig.needs import missing
from tests.server.conftest import EXAMPLE

OPERATOR = "4242:4242"
PORT = 3000  # the engine's namespace has a loopback of its own


def _compose_program():
    for argv in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(argv[0]) and subprocess.run([*argv, "version"], capture_output=True).returncode == 0:
            return argv
    return missing("no Docker Compose on PATH")


class Stack:
    def __init__(self, engine, checkout: Path, token, env_file):
        self.folder, self.password = checkout.parent, secrets.token_hex(24)
        self._client, self._checkout = engine.client, checkout
        # The stand-in image names a file of authorities, which workers would mount from the host. This one is there.
        authority = {"SSL_CERT_FILE": str(shutil.copy(engine.ca, self.folder))}
        override = env_file.with_name("compose.override.yaml")
        override.write_text(json.dumps({"services": {"daemon": {"environment": authority}}}))
        self._argv = [*_compose_program(), "-f", EXAMPLE / "compose.yaml", "-f", override, "--env-file", env_file]
        lines = (EXAMPLE / ".env.example").read_text().splitlines()
        values = dict(line.split("=") for line in lines if line and not line.startswith("#")) | {
            "POSTGRES_PASSWORD": self.password,
            "GH_TOKEN": token,
            "SUBSCHED_FOLDER": self.folder,
            "SUBSCHED_USER": OPERATOR,
            "DOCKER_SOCKET": engine_socket(),
            "DOCKER_GID": engine_socket().stat().st_gid,
        }
        env_file.write_text("".join(f"{name}={value}\n" for name, value in values.items()))
        (self.folder / "state").mkdir(mode=0o700)
        subprocess.run(["chown", "-R", OPERATOR, self.folder], check=True)

    def compose(self, *args, stdin=""):
        # BuildKit would not find the layers that `.ci/engine` has built.
        environment = os.environ | {"DOCKER_BUILDKIT": "0"}
        done = subprocess.run([*self._argv, *args], input=stdin, capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def subsched(self, *args, stdin=""):
        return self.compose("exec", "-T", "--workdir", self._checkout, "daemon", "subsched", *args, stdin=stdin)

    def statuses(self):
        return {task["key"]: task["status"] for task in json.loads(self.subsched("status", "--json"))["tasks"]}

    def service(self, name):
        (container,) = self._client.containers.list(all=True, filters={"label": f"com.docker.compose.service={name}"})
        return container

    def sql(self, query):
        code, rows = self.service("postgres").exec_run(["psql", "-U", "subsched", "-Atc", query])
        assert code == 0, rows
        return rows.decode().split()

    def graphql(self, query):
        reply = httpx.post(f"http://127.0.0.1:{PORT}/graphql", json={"query": query}, trust_env=False, timeout=60)
        return reply.raise_for_status().json()["data"]
