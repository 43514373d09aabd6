"""What a command finds in a container or a pod: its folders and its variables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from subsched_dagster.config.providers import steers_an_agent
from subsched_dagster.errors import SubschedError
from subsched_dagster.sandbox.base import Command
from subsched_dagster.sandbox.cache import CACHE, cache_environment

WORKSPACE = "/workspace"
HOME = "/home/sandbox"


class Shown(NamedTuple):
    place: str
    path: Path
    read_only: bool


def folders_of(command: Command, shared: Sequence[Path]) -> list[Shown]:
    workspace = command.workspace.resolve(strict=True)
    folders = [Shown(WORKSPACE, workspace, command.read_only)]
    for folder in command.writable:
        # A mount would follow a link that an earlier sandbox left here, to anywhere outside.
        if (source := workspace / folder).resolve() != source or not source.is_dir():
            raise SubschedError(f"{source} is not a plain folder, so it cannot be mounted")
        folders.append(Shown(f"{WORKSPACE}/{folder}", source, read_only=False))
    if command.cache:
        folders.append(Shown(CACHE, command.cache.resolve(strict=True), read_only=False))
    shown = {str(path): path for path in shared if path.exists()} | dict(command.shown)
    return folders + [Shown(place, path, read_only=True) for place, path in shown.items()]


def environment_of(
    command: Command, baked: Mapping[str, str], through_proxy: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """Return the variables to set, and those to unset of the ones that are `baked` into the image."""
    environment = {"HOME": HOME, "USER": "sandbox", "LOGNAME": "sandbox"}  # the uid may have no passwd entry
    if command.cache:
        environment |= cache_environment(CACHE, baked.get("PATH", "/usr/local/bin:/usr/bin:/bin"))
    environment |= {**command.env, **through_proxy}
    return environment, [name for name in baked if steers_an_agent(name) and name not in environment]
