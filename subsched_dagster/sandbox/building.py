"""Builds Docker images from the Dockerfiles in `images/`, or from the user's own. It never removes an image."""

import re
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker
from docker.auth import resolve_repository_name
from docker.errors import DockerException, ImageNotFound

from subsched_dagster.errors import SubschedError
from subsched_dagster.sandbox import buildkit, engine
from subsched_dagster.sandbox.archives import add_text
from subsched_dagster.sandbox.logins import Logins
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
                        add_text(archive, name, source)
            context.seek(0)
            return self._build(kind, fileobj=context, custom_context=True, buildargs=dict(arguments or {}))

    def own(self, root: Path, dockerfile: Path) -> str:
        """Build the user's Dockerfile with the checkout as its context, and return the image's id."""
        if buildkit.is_needed((root / dockerfile).read_text("utf-8-sig", errors="replace")):
            image = buildkit.build(root.absolute(), root / dockerfile, self.network, self._logins(), self.say)
            return self._kept("base", image)
        return self._build("base", path=str(root), dockerfile=str(root / dockerfile))

    def pull(self, name: str) -> None:
        """Download an image, unless the engine has it."""
        if not find_image(self.client, name):
            self.say(f"Pulling {name}")
            logins = self._logins()
            try:
                self.client.images.pull(name)
            except DockerException as error:
                why = getattr(error, "explanation", None) or error
                reason = f"cannot pull {name} ({why}); check its name, or run: docker pull {name}"
                raise SubschedError(reason + logins.explain(reason)) from None

    def push(self, image: str, repository: str) -> str:
        """Upload an image, and return the name that pins it there by its digest."""
        self.say(f"Pushing {repository}")
        tag, digest, logins = image.removeprefix("sha256:")[:12], None, self._logins()
        with engine.outages():
            self.client.api.tag(image, repository, tag)
            login = logins.resolve_authconfig(resolve_repository_name(repository)[0]) or {}
            for message in self.client.api.push(repository, tag, stream=True, decode=True, auth_config=login):
                if "error" in message:
                    why = one_line(message["error"], 300)
                    reason = f"cannot push {repository} ({why}); check its name, or log in with `docker login`"
                    raise SubschedError(reason + logins.explain(reason))
                if found := re.search(r"digest: (sha256:[0-9a-f]{64})", message.get("status", "")):
                    digest = found[1]
        if not digest:
            raise SubschedError(f"the push of {repository} broke off; run this again")
        return f"{repository}@{digest}"

    def _logins(self) -> Logins:
        try:
            logins = Logins()
        except (DockerException, ValueError) as error:
            raise SubschedError("Docker's config.json has a damaged entry under `auths`; remove it") from error
        logins.lend_to(self.client)
        return logins

    def _build(self, kind: str, **options: Any) -> str:
        output, image, logins = Tail(2000), None, self._logins()
        with engine.outages():
            steps = self.client.api.build(decode=True, rm=True, forcerm=True, network_mode=self.network, **options)
            step = ""
            for message in steps:
                line = message.get("stream", "")
                step = line if line.startswith("Step ") else step
                output.feed(line.encode())
                if line.startswith("Step ") or message.get("status", "").startswith("Pulling from"):
                    self.say(f"  {kind}: {one_line(line or message['status'], 90)}")
                if "error" in message:
                    helpers = logins.explain(f"{message['error']} {step}")
                    raise SubschedError(f"the {kind} image did not build: {message['error']}\n{output}{helpers}")
                image = message.get("aux", {}).get("ID", image)
            if not isinstance(image, str):
                raise SubschedError(f"the {kind} image's build broke off:\n{output}")
        return self._kept(kind, image)

    def _kept(self, kind: str, image: str) -> str:
        """Tag the image, which keeps `docker image prune` from removing one that settings pin by id."""
        with engine.outages():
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
