"""Sends notifications to Apprise URLs, or to a file if there is none. A URL is a secret, and is never shown."""

import hashlib
import logging
import re
from datetime import UTC, datetime
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING

from subsched_dagster.errors import SubschedError
from subsched_dagster.loops.notifications.notices import Notice
from subsched_dagster.project import Project

if TYPE_CHECKING:
    from apprise import Apprise

SEND_SECONDS = 10


class UrlChannel:
    def __init__(self, number: int, url: str) -> None:
        self._url = url
        self.id = hashlib.sha256(url.encode(errors="replace")).hexdigest()[:16]
        scheme = re.match(r"\w+(?=://)", url)
        self.name = f"URL {number} ({scheme[0] if scheme else 'no scheme'})"

    def check(self) -> None:
        self._service()

    def send(self, notice: Notice) -> None:
        if not self._service().notify(notice.body, notice.title, body_format="text", timeout=SEND_SECONDS):
            raise SubschedError("the service refused it, or did not answer")

    def _service(self) -> "Apprise":
        try:
            from apprise import Apprise
        except ImportError:
            raise SubschedError("notifications need Apprise; install subsched with its [notify] extra") from None
        logging.getLogger("apprise").propagate = False  # its warnings quote parts of URLs
        service = Apprise()
        if not service.add([self._url]):
            raise SubschedError(f"Apprise does not understand {self.name}; check its form in Apprise's documentation")
        return service


class FileChannel:
    id = "file"

    def __init__(self, path: Path) -> None:
        self._path, self.name = path, str(path)

    def check(self) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch()
        except OSError as error:
            raise SubschedError(f"cannot write {self._path}: {error.strerror}") from None

    def send(self, notice: Notice) -> None:
        self.check()
        with self._path.open("a", encoding="utf-8") as file:
            print(dumps({"at": datetime.now(UTC).isoformat(), **notice.model_dump()}), file=file)


Channel = UrlChannel | FileChannel


def channels(project: Project) -> list[Channel]:
    urls = project.settings.notifications.destinations
    found: list[Channel] = [UrlChannel(number, url) for number, url in enumerate(urls, 1)]
    return found or [FileChannel(project.folder / "notifications.jsonl")]
