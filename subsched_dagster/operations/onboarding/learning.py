"""Finds a registry's hosts by having its tool download one well-known package, and seeing what the proxy refuses.

That happens in an empty folder, so no file of the repository can add a host.
"""

import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from subsched_dagster.config.fields import HOST_NAME
from subsched_dagster.project import Project
from subsched_dagster.sandbox.base import Command, Listener, Sandbox, owner_of

_NPM = "npm pack --fetch-retries 0 --ignore-scripts ms"
_DOWNLOADS = {
    "npm": _NPM,
    "pnpm": _NPM,
    "bun": _NPM,
    "yarn": f"{_NPM}; echo {{}} > package.json; touch yarn.lock;"
    ' YARN_HTTPS_PROXY="$HTTPS_PROXY" YARN_HTTP_RETRY=0 timeout 20 yarn add ms',
    # A large module, which the proxy does not serve itself. Without `direct`, only the proxy is tried.
    "go": 'GOPROXY="$(go env GOPROXY | cut -d, -f1)" go mod download github.com/klauspost/compress@v1.17.11',
    "cargo": "cargo init -q --vcs none --name probe && echo 'itoa = \"1\"' >> Cargo.toml"
    " && CARGO_NET_RETRY=0 cargo fetch",
}
_REFUSED = re.compile(rf"The proxy refused ({HOST_NAME}): it is not in isolation\.allow_hosts")
_MAX_ROUNDS = 4


def learn_hosts(
    project: Project, sandbox: Sandbox, tools: Sequence[str], allowed: Sequence[str], say: Callable[[str], None]
) -> list[str]:
    """Return the allowed hosts with those of these tools. Each round gets one redirect further."""
    hosts = list(allowed)
    project.folder.mkdir(parents=True, exist_ok=True)
    for tool in tools:
        for _ in range(_MAX_ROUNDS):
            notes: list[str] = []
            with tempfile.TemporaryDirectory(prefix="probe-", dir=project.folder) as empty:
                argv = (
                    "sh",
                    "-c",
                    f'cd "$HOME" && export CARGO_HOME="$HOME/.cargo" GOPATH="$HOME/go"; {_DOWNLOADS[tool]}',
                )
                owner = owner_of(project.name, "-probe")
                command = Command(argv, Path(empty), owner, 120, hosts=tuple(hosts), read_only=True)
                ended = sandbox.run(command, Listener(note=notes.append))
            refused = list(dict.fromkeys(found[1] for note in notes if (found := _REFUSED.match(note))))
            for host in refused:
                say(f"Allowing {host}, which {tool} downloads from")
            hosts += refused
            if not refused:
                break
        if not ended.ok:
            say(f"Warning: a trial download with {tool} {ended}, so isolation.allow_hosts may lack one of its hosts.")
    return hosts
