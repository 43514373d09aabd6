"""One-time sign-in links, and the browsers' sessions that they open.

Each is a file that is named by its secret's hash. They are not in the store, so no backup brings a revoked one back.
"""

import hashlib
import secrets
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel, ValidationError

from subsched_dagster.config.settings_file import replace_file
from subsched_dagster.errors import SubschedError
from subsched_dagster.home import Home
from subsched_dagster.runtime.ui_address import BOARD
from subsched_dagster.text import one_line

LINK_LASTS, SESSION_LASTS = timedelta(minutes=15), timedelta(days=30)
SIGN_IN_PATH = f"{BOARD}/sign-in"


class Session(BaseModel):
    id: str
    """The start of its hash, by which a person names it."""
    browser: str = ""
    created_at: datetime
    expires_at: datetime


class Sessions:
    def __init__(self, home: Home) -> None:
        self._folder = home.path / "sessions"

    def note_origin(self, origin: str) -> None:
        """Remember where the UI is served, for later links."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        replace_file(self._folder / "origin", origin)

    def new_link(self, origin: str | None = None) -> str:
        if not origin and not (self._folder / "origin").exists():
            raise SubschedError("no UI has been served with --login; start one, or name its address with --url")
        return f"{origin or (self._folder / 'origin').read_text()}{SIGN_IN_PATH}?code={self._issue('link', LINK_LASTS)}"

    def sign_in(self, code: str, browser: str) -> str | None:
        """Use up a link, and return the new session's secret. None if the link is unknown, used or too old."""
        with suppress(FileNotFoundError):  # of two who come at once, only one can remove it
            if _read(link := self._path(code, "link")):
                link.unlink()
                return self._issue("session", SESSION_LASTS, one_line(browser))
        return None

    def find(self, secret: str) -> Session | None:
        return _read(self._path(secret, "session"))

    def listed(self) -> list[Session]:
        return sorted(filter(None, map(_read, self._folder.glob("*.session"))), key=lambda each: each.created_at)

    def revoke(self, session_id: str) -> None:
        if not (found := [path for path in self._folder.glob("*.session") if path.name[:8] == session_id]):
            raise SubschedError(f"there is no session {one_line(session_id, 40)}; `subsched sessions` lists them")
        found[0].unlink(missing_ok=True)

    def revoke_all(self) -> int:
        """End every session and every unused link, and return how many sessions there were."""
        ended = len(self.listed())
        for path in self._files():
            path.unlink(missing_ok=True)
        return ended

    def _issue(self, kind: str, lasts: timedelta, browser: str = "") -> str:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        for expired in (path for path in self._files() if not _read(path)):
            expired.unlink(missing_ok=True)
        secret, now = secrets.token_urlsafe(24), datetime.now(UTC)
        path = self._path(secret, kind)
        replace_file(
            path, Session(id=path.name[:8], browser=browser, created_at=now, expires_at=now + lasts).model_dump_json()
        )
        return secret

    def _files(self) -> list[Path]:
        return [*self._folder.glob("*.link"), *self._folder.glob("*.session")]

    def _path(self, secret: str, kind: str) -> Path:
        return self._folder / f"{hashlib.sha256(secret.encode(errors='replace')).hexdigest()}.{kind}"


def _read(path: Path) -> Session | None:
    with suppress(FileNotFoundError, ValidationError):
        if (session := Session.model_validate_json(path.read_bytes())).expires_at > datetime.now(UTC):
            return session
    return None
