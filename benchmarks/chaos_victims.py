"""Finds and kills the processes of one chaos run, and no others. Linux only."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import docker

# What a process's command line has, in the order of trying.
_SIGNS = {
    "wrapper": "/bin/sh\0-c\0",
    "init": "docker-init\0",
    "agent": "\0chaos-agent\0",
    "gate": "\0chaos-gate\0",
    "worker": "\0execute_run\0",
    "fork server": ".runtime.fork_server\0",
    "code server": "\0grpc\0",
    "daemon": ".runtime.daemon_entry\0",
    "supervisor": ".runtime.supervisor\0",
    "cli": "\0subsched_dagster\0run\0",
}


@dataclass(frozen=True)
class Process:
    pid: int
    kind: str
    command: str

    def kill(self):
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)
            return True
        return False


def processes(folder):
    """Each has the run's own folder in an argument or a variable that the run gave it."""
    found, parents = {}, {}
    marks = (f"chaos-agent\0{folder}/", f"chaos-gate\0{folder}/", f"SUBSCHED_HOME={folder}/", f"CACHE_HOME={folder}/")
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            command = (entry / "cmdline").read_text(errors="replace")
            traces = command + (entry / "environ").read_text(errors="replace")
            if any(mark in traces for mark in marks) and (pid := int(entry.name)) != os.getpid():
                parents[pid] = int((entry / "stat").read_text().rpartition(")")[2].split()[1])
                kind = next((kind for kind, sign in _SIGNS.items() if sign in command), "other")
                found[pid] = Process(pid, kind, command)
    # A child shows its parent's command line between its fork and its exec. A host worker shows it for good.
    forks = {pid for pid in found if parents[pid] in found and found[parents[pid]].command == found[pid].command}
    for file in folder.glob("*/daemon/workers/*.pid"):
        with suppress(OSError, ValueError):  # its worker has just ended, or is just starting
            if (pid := int(file.read_text())) in found:
                found[pid] = Process(pid, "worker", command=file.stem)  # the run's id
                forks.discard(pid)
    return [process for pid, process in sorted(found.items()) if pid not in forks]


def restart_engine(state, down_seconds):
    """Kills the test engine, and starts it again as it was started."""
    pid = int((state / "docker.pid").read_text())
    argv, variables = (Path(f"/proc/{pid}/{name}").read_text().split("\0")[:-1] for name in ("cmdline", "environ"))
    assert str(state / "docker.pid") in argv, "the pid file does not name the test engine"
    os.kill(pid, signal.SIGKILL)
    time.sleep(down_seconds)
    for _ in range(3):
        for stale in ("docker.pid", "exec/containerd/containerd.pid"):
            (state / stale).unlink(missing_ok=True)
        with (state / "docker.log").open("ab") as log:
            engine = subprocess.Popen(
                argv,
                cwd="/",
                env=dict(variable.split("=", 1) for variable in variables),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        while engine.poll() is None:
            with suppress(docker.errors.DockerException):
                docker.from_env().close()
                return
            time.sleep(0.5)
    raise RuntimeError(f"the test engine does not start again; see {log.name}")
