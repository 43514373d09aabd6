"""Builds Docker images from the Dockerfiles in `images/`, or from the user's own. It never removes an image."""

import io
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker
from docker.errors import ImageNotFound

from subsched_dagster.errors import SubschedError
from subsched_dagster.sandbox import engine
from subsched_dagster.sandbox.output import Tail
from subsched_dagster.text import one_line

IMAGES = Path(__file__).with_name("images")
LABEL = "subsched.image"


@dataclass(frozen=True)
class Builder:
    client: docker.DockerClient
    say: Callable[[str], None]
    network: str | None = None
    """The Docker network that build steps use."""

    def shipped(
        self, kind: str, arguments: Mapping[str, str] | None = None, files: Mapping[str, Path | str] | None = None
    ) -> str:
        """Build `images/KIND.Dockerfile` with these files, each a path or its text, and return the image's id."""
        with tempfile.TemporaryFile() as context:
            with tarfile.open(fileobj=context, mode="w") as archive:
                for name, source in {"Dockerfile": IMAGES / f"{kind}.Dockerfile", **(files or {})}.items():
                    if isinstance(source, Path):
                        archive.add(source, name, filter=_for_any_user)
                    else:
                        entry = tarfile.TarInfo(name)
                        entry.size = len(source.encode())
                        archive.addfile(entry, io.BytesIO(source.encode()))
            context.seek(0)
            return self._build(kind, fileobj=context, custom_context=True, buildargs=dict(arguments or {}))

    def own(self, root: Path, dockerfile: Path) -> str:
        """Build the user's Dockerfile with the checkout as its context, and return the image's id."""
        return self._build("base", path=str(root), dockerfile=str(root / dockerfile))

    def _build(self, kind: str, **options: Any) -> str:
        output, image = Tail(2000), None
        with engine.outages():
            steps = self.client.api.build(decode=True, rm=True, forcerm=True, network_mode=self.network, **options)
            for message in steps:
                line = message.get("stream", "")
                output.feed(line.encode())
                if line.startswith("Step ") or message.get("status", "").startswith("Pulling from"):
                    self.say(f"  {kind}: {one_line(line or message['status'], 90)}")
                if "error" in message:
                    raise SubschedError(f"the {kind} image did not build: {message['error']}\n{output}")
                image = message.get("aux", {}).get("ID", image)
            if not isinstance(image, str):
                raise SubschedError(f"the {kind} image's build broke off:\n{output}")
            # The tag keeps `docker image prune` from removing an image that settings pin by id.
            self.client.api.tag(image, f"subsched-{kind}", image.removeprefix("sha256:")[:12])
        return image


def find_image(client: docker.DockerClient, name: str) -> dict[str, Any] | None:
    """Return an image's attributes, or None if the engine does not have it."""
    with engine.outages():
        try:
            return dict(client.images.get(name).attrs)
        except ImageNotFound:
            return None


def _for_any_user(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Make a file in the build context readable by any user, or leave it out if it is a cache or a device."""
    if "__pycache__" in entry.name or entry.isdev():
        return None
    mode = 0o755 if entry.isdir() or entry.mode & 0o100 else 0o644
    entry.mode, entry.uid, entry.gid, entry.uname, entry.gname = mode, 0, 0, "", ""
    return entry
