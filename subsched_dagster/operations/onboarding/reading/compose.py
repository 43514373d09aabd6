"""Reads the servers in Compose files and in `docker run` commands."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from subsched_dagster.operations.onboarding.reading import shell
from subsched_dagster.operations.onboarding.reading.facts import Line, Server
from subsched_dagster.operations.onboarding.reading.files import Files, items, join, scalar, table, variables, words

_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_NO_VALUE = re.compile(r"-[dit]+|--(detach|rm|init|privileged|tty|interactive)|.*=.*")


def default_files(files: Files, directory: str) -> list[str]:
    main = files.nearest(directory, *_NAMES)
    overrides = (name.replace(".", ".override.") for name in _NAMES)
    return list(filter(None, [main, files.first(posixpath.dirname(main), *overrides)])) if main else []


def read_compose(files: Files, paths: Sequence[str]) -> list[Server]:
    """Return the services that have a ready-made image. Later files add to the first."""
    folder = posixpath.dirname(paths[0]) if paths else ""
    known, merged = _dotenv(files, join(folder, ".env")), dict[str, dict[str, Any]]()
    for path in paths:
        for name, spec in table(files.yaml(path), "services").items():
            before = merged.get(name, {})
            env = variables(before.get("environment")) | variables(table(spec).get("environment"))
            merged[name] = before | table(spec) | {"environment": env}

    def filled(text: str) -> str:
        return "$".join(shell.expand(part, known) for part in text.split("$$"))

    found = []
    for name, spec in merged.items():
        if "build" in spec or not scalar(spec.get("image")):
            continue
        env = {key: each for path in words(spec.get("env_file")) for key, each in _dotenv(files, folder, path).items()}
        env |= {key: filled(value) for key, value in spec["environment"].items()}
        ports = [scalar(each) or "{published}:{target}".format_map(_port(each)) for each in items(spec.get("ports"))]
        command = scalar(spec.get("command")) or shlex.join(words(spec.get("command")))
        test = words(table(spec, "healthcheck").get("test"))
        ready = shlex.join(test[1:]) if test[:1] == ["CMD"] else "".join(test[-1:]).replace("NONE", "")
        mounts = tuple(each.partition(":")[0] for each in words(spec.get("volumes")) if _is_input(each))
        image, published = filled(spec["image"]), tuple(map(filled, ports))
        found.append(Server(name, image, paths[0], env, published, filled(command), filled(ready), mounts))
    return found


def _port(written: object) -> dict[str, str]:
    return {"published": "", "target": "", **variables(written)}


def _is_input(volume: str) -> bool:
    """Say whether a volume gives the server files of the repository, and is not just where it keeps its data."""
    return volume.startswith(".") and ":" in volume and not re.search(r":/(var/lib|data)", volume)


def started_by(files: Files, line: Line) -> list[Server]:
    """Return the servers that `docker compose up` or `docker run --detach` starts."""
    argv = shell.split(line.text)
    if "up" in argv:
        named = [join(line.directory, each) for each in shell.option(argv, "-f", "--file")]
        chosen = [word for word in argv[argv.index("up") + 1 :] if re.fullmatch(r"[a-zA-Z][\w.-]*", word)]
        servers = read_compose(files, named or default_files(files, line.directory))
        return [each for each in servers if each.name in chosen or not chosen]
    place = argv.index("run") + 1 if "run" in argv else len(argv)
    while place < len(argv) and argv[place].startswith("-"):
        place += 1 if _NO_VALUE.fullmatch(argv[place]) else 2
    if place >= len(argv):
        return []
    name = [*shell.option(argv[:place], "--name"), re.sub(r".*/|:.*", "", argv[place])][0]
    return [from_options(Server(name, argv[place], line.source, command=shlex.join(argv[place + 1 :])), argv[:place])]


def from_options(server: Server, argv: list[str]) -> Server:
    """Add what the options of `docker run` say."""
    return replace(
        server,
        env={**server.env, **variables(shell.option(argv, "-e", "--env"))},
        ports=(*server.ports, *shell.option(argv, "-p", "--publish")),
        ready="".join(shell.option(argv, "--health-cmd")[:1]),
    )


def _dotenv(files: Files, *parts: str) -> dict[str, str]:
    """Read a file of variables, unless it is the operator's own, whose passwords are not for the agents."""
    if not files.is_tracked(join(*parts)):
        return {}
    pairs = re.findall(r"^(?:export )?(\w+)=(.*)$", files.text(*parts), re.MULTILINE)
    return {name: value.strip().strip("'\"") for name, value in pairs}
