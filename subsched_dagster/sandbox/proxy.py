"""Gives a sandbox a network of its own, with a Squid proxy as the only other member."""

import io
import re
import secrets
import tarfile
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from ipaddress import ip_network

import docker
from docker.errors import APIError
from docker.models.containers import Container

from subsched_dagster.errors import Outage
from subsched_dagster.sandbox import attestation, engine
from subsched_dagster.sandbox.allowlist import PORT, Allowlist
from subsched_dagster.sandbox.archives import add_text
from subsched_dagster.sandbox.attachment import STDOUT, Attachment
from subsched_dagster.sandbox.egress import Egress

UNPRIVILEGED = "65532:65532"
START_SECONDS = 60
MAX_NOTES = 100
_PASSWORD = re.compile(r"(login=|Authorization).*")  # Squid quotes a line that it cannot read
REFUSAL = re.compile(rb"TCP_DENIED\w* ([!-~]+) ([!-~]{1,255}) (\d+)")


class Proxy:
    """A running Squid container. The caller removes it and its network, by their labels."""

    def __init__(
        self, container: Container, attachment: Attachment, network: str, allowlist: Allowlist, login: str
    ) -> None:
        self._container, self._network, self._allowlist, self._login = container, network, allowlist, login
        self._refused: set[str] = set()
        self._notes: deque[str] = deque()
        self._log = b""
        self._listening = False
        self._settled = threading.Event()

        container.start()
        self._reader = attachment.in_background(lambda: self._read(attachment))
        # Its address is known only once it runs. It listens on that alone, so that other containers cannot use it.
        container.reload()
        endpoint = container.attrs["NetworkSettings"]["Networks"][network]
        self._address = endpoint["IPAddress"]
        subnet = str(ip_network(f"{self._address}/{endpoint['IPPrefixLen']}", strict=False)) if self._address else ""
        files = {"squid.conf": allowlist.squid_conf(self._address, subnet, login)}
        attachment.send(_archive(files | (allowlist.passwords.files if allowlist.passwords else {})))

    @property
    def egress(self) -> Egress:
        url = f"http://{self._login}{'@' if self._login else ''}{self._address}:{PORT}"
        passwords = self._allowlist.passwords
        return Egress(self._network, url, self._container.name or "", passwords.authority if passwords else "")

    @property
    def alive(self) -> bool:
        return self._reader.is_alive()

    def wait_until_listening(self) -> None:
        ended = self._settled.wait(START_SECONDS)
        if not self._listening:
            self._container.reload()  # if the engine is gone, say that instead
            said = " ".join(_PASSWORD.sub("", self._log.decode(errors="replace")).split())[-400:]
            advice = "Check that isolation.proxy_image is the Squid image, as `subsched isolation setup` builds it."
            reason = f"The proxy did not start ({said}). {advice}"
            raise Outage("docker", reason, lasting=ended and b"not found" in self._log)

    def report(self, note: Callable[[str], None]) -> None:
        """Call `note` with each refusal that has not been reported yet."""
        while self._notes:
            note(self._notes.popleft())

    def stop(self) -> None:
        """End Squid and read its log to the end, so that a last refusal is not missed."""
        with suppress(APIError):  # it has ended already
            self._container.kill()
        self._reader.join(5)

    def _read(self, attachment: Attachment) -> None:
        partial = b""
        for stream, data in attachment.frames():
            if stream == STDOUT:
                *lines, partial = (partial + data).split(b"\n")
                for line in lines:
                    self._record(line)
            elif not self._listening:
                self._log += data
                if b"| Accepting " in self._log:
                    self._listening = True
                    self._settled.set()
        self._settled.set()

    def _record(self, line: bytes) -> None:
        """Turn a line of Squid's log into a note, once for each refused host."""
        if not (refusal := REFUSAL.fullmatch(line)) or len(self._refused) > MAX_NOTES:
            return
        method, host, port = (part.decode() for part in refusal.groups())
        if host not in self._refused:
            self._refused.add(host)
            flooded = len(self._refused) > MAX_NOTES
            self._notes.append(
                "The proxy refused more hosts than these." if flooded else self._allowlist.explain(method, host, port)
            )


@contextmanager
def start_proxy(
    client: docker.DockerClient, image: str, allowlist: Allowlist, labels: engine.Labels, *, with_login: bool
) -> Iterator[Proxy]:
    """Create a sandbox's network, and start a proxy on it that allows only these hosts.

    `with_login`, it asks for a password that only the sandbox gets. The services beside that have the same address.
    """
    name, login = labels["subsched.sandbox"], f"sandbox:{secrets.token_hex(16)}" if with_login else ""
    with ExitStack() as stack:
        with engine.outages():
            container = engine.create(
                client,
                image,
                "isolation.proxy_image",
                name=f"{name}-proxy",
                labels=dict(labels),
                entrypoint=["/bin/sh", "-c", "tar -xmC /tmp && exec squid -N -d1 -f /tmp/squid.conf"],
                user=UNPRIVILEGED,
                tmpfs={"/tmp": "size=4m"},
                network="bridge",
                sysctls={"net.ipv4.ip_forward": "0"},
                **engine.hardening(cpus=1, memory="256m", pids=32),
            )
            # An internal network alone still reaches the host, at the bridge's own address; this one has none.
            options = {"com.docker.network.bridge.inhibit_ipv4": "true"}
            network = client.networks.create(name, driver="bridge", internal=True, options=options, labels=dict(labels))
            network.connect(container)
            attestation.check_container(container, user=UNPRIVILEGED, mounts=set())
            proxy = Proxy(container, stack.enter_context(Attachment(container)), name, allowlist, login)
        yield proxy


def _archive(files: dict[str, str]) -> bytes:
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, text in files.items():
            add_text(archive, name, text)
    return packed.getvalue()
