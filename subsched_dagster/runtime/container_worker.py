"""The hardened container that runs one pass. Everything about it comes from the operator's settings."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from docker.errors import APIError, NotFound
from docker.types import LogConfig, Mount
from requests import RequestException

from subsched_dagster.config.schedule import local_zone
from subsched_dagster.config.settings import Settings
from subsched_dagster.errors import Outage
from subsched_dagster.forges.registry import kind_of
from subsched_dagster.home import HOME_VARIABLE, WORKER_VARIABLE, Home
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.runtime import worker_database, worker_image
from subsched_dagster.runtime.worker_entry import TRIAL
from subsched_dagster.runtime.worker_needs import AUTHORITIES, authority_files, files_to_read
from subsched_dagster.sandbox import attestation, engine
from subsched_dagster.sandbox.attachment import Attachment
from subsched_dagster.text import tail

SOCKET = "/run/docker.sock"
NETWORK_VARIABLE = "SUBSCHED_WORKER_NETWORK"
TRIAL_SECONDS = 180
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy")
_PASSED_ON = (*_PROXIES, *AUTHORITIES, "NO_PROXY", "no_proxy")


class WorkerContainer:
    def __init__(self, home: Home, run_id: str, labels: engine.Labels | None = None) -> None:
        self.name = f"subsched-worker-{run_id}"
        self._labels = {"subsched.scope": home.scope, "subsched.worker": run_id, **(labels or {})}
        self._client = engine.connect()

    def start(
        self, project: Project, task: Task | None, storage: Path, arguments: Sequence[str], variables: Mapping[str, str]
    ) -> str:
        """Create the container, check its hardening, start it and send it its secrets. Return its image's id."""
        if not (socket := worker_image.engine_socket()):
            raise Outage("docker", "a run worker needs a local engine; set isolation.run_worker: host", lasting=True)
        if not (image := worker_image.find(self._client)):
            reason = "there is no run-worker image for this version of subsched; run `subsched isolation setup`"
            raise Outage("docker", reason, lasting=True)
        database = worker_database.route(project.home)
        passed_on = [*_PASSED_ON, *project.settings.secret_variables]
        hidden = {name: os.environ[name] for name in passed_on if name in os.environ} | database.variables
        hidden["TZ"] = local_zone()
        if task and task.is_issue:
            hidden |= kind_of(project.settings).token_environment(project.settings.forge)
        operators_home = str(Path.home())  # not mounted; it makes `~` in the settings mean the same inside
        mounts = [*_mounts(project, task, storage, database.paths), Mount(SOCKET, str(socket), type="bind")]
        with engine.outages():
            info = self._client.info()
            attestation.check_engine(info)
            options = engine.limited(project.settings.isolation, info)
            # Unlike a sandbox's, its log is kept: nothing else can say why it died while starting.
            options["log_config"] = LogConfig(type="json-file", config={"max-size": "1m"})
            container = engine.create(
                self._client,
                image,
                "the run worker",
                name=self.name,
                labels=self._labels,
                entrypoint=["python", "-m", "subsched_dagster.runtime.worker_entry"],
                command=list(arguments),
                environment={
                    **variables,
                    HOME_VARIABLE: str(project.home.path),
                    WORKER_VARIABLE: "1",
                    "HOME": operators_home,
                    "DOCKER_HOST": f"unix://{SOCKET}",
                },
                user=engine.operator(info),
                group_add=[] if engine.operator(info) == "0:0" else [socket.stat().st_gid],
                working_dir="/tmp",
                mounts=mounts,
                tmpfs={"/tmp": "nosuid,nodev,size=256m,mode=1777"},
                network_mode=_network(project.settings, task, database.host),
                **options,
            )
            attestation.check_container(
                container, user=engine.operator(info), mounts={each["Target"] for each in mounts}
            )
            with Attachment(container) as attachment:
                container.start()
                attachment.send(json.dumps(hidden).encode())
        return image

    def try_out(self, project: Project) -> str | None:
        """Start the container as for a pass, but only to try what a pass needs. Return what went wrong, if anything."""
        with engine.removing(self._client, self._labels):
            self.start(project, None, project.home.dagster, [TRIAL, project.name], {})
            with engine.outages(), suppress(RequestException):  # it has not ended in time
                if self._client.api.wait(self.name, timeout=TRIAL_SECONDS)["StatusCode"] == 0:
                    return None
            return self.death() or f"The run's container did not end in {TRIAL_SECONDS} seconds."

    def death(self) -> str | None:
        """Return how the container ended, or none while it runs."""
        with engine.outages():
            try:
                container = self._client.containers.get(self.name)
                if container.status in ("running", "paused"):
                    return None
                output = tail(container.logs(tail=40).decode(errors="replace"), 2000)
            except APIError as error:
                if isinstance(error, NotFound) or error.status_code == 409:
                    return "The run's container is gone."
                raise
        state = container.attrs["State"]
        how = "ran out of memory" if state["OOMKilled"] else f"exited with {state['ExitCode']}"
        return f"The run's container {how}. {state['Error']} Its last output:\n{output}"

    def interrupt(self) -> None:
        with engine.outages(), suppress(APIError):  # it has ended already
            self._client.api.kill(self.name, "SIGTERM")

    def remove(self) -> None:
        engine.remove(self._client, self._labels)


def _mounts(project: Project, task: Task | None, storage: Path, more: Sequence[Path]) -> list[Mount]:
    """Return what the worker may read and write. Each keeps its host path, by which it is mounted in a sandbox."""
    project.folder.mkdir(parents=True, exist_ok=True)
    writable = [project.home.store.parent, storage, project.folder]
    writable += [project.checkout.git_dir] if task and not task.is_issue else []
    readable = [*files_to_read(project, task), *more, *authority_files()]
    modes = dict.fromkeys(readable, True) | dict.fromkeys(writable, False)
    return [Mount(str(path), str(path), type="bind", read_only=mode) for path, mode in modes.items() if path.exists()]


def _network(settings: Settings, task: Task | None, database: str | None) -> str:
    """Return the worker's network mode. It has no network unless it needs the forge or a database server."""
    urls = [settings.forge.api_url, *(os.environ.get(name, "") for name in _PROXIES)]
    hosts = [database, *(urlsplit(url).hostname for url in urls if task and task.is_issue)]
    if not any(hosts):
        return "none"
    # A server, or the way to it, on this machine's loopback address cannot be reached from a bridge.
    local = any(host in ("localhost", "127.0.0.1", "::1") for host in hosts)
    return os.environ.get(NETWORK_VARIABLE) or ("host" if local else "bridge")
