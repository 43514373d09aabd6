"""What all requests to the board share: the home, its projects, and what the last orders have changed."""

import secrets
from collections import OrderedDict

from starlette.exceptions import HTTPException
from starlette.requests import Request

from subsched_dagster.board.surveying import Surveyor
from subsched_dagster.home import Home
from subsched_dagster.project import Project
from subsched_dagster.runtime.sessions import Sessions

_KEPT_REPLIES = 100


class Site:
    def __init__(self, home: Home, login: bool) -> None:
        self.home, self.login, self.sessions, self.surveyor = home, login, Sessions(home), Surveyor(home)
        self._replies: OrderedDict[str, str] = OrderedDict()

    def project(self, name: str) -> Project:
        if not (found := [project for project in self.surveyor.projects() if project.name == name]):
            raise HTTPException(404, f"There is no project {name}.")
        return found[0]

    def keep_reply(self, text: str) -> str:
        """Keep words for the page after a redirect, and return their id. In the address, any link could fake them."""
        self._replies[reply_id := secrets.token_hex(8)] = text
        if len(self._replies) > _KEPT_REPLIES:
            self._replies.popitem(last=False)
        return reply_id

    def take_reply(self, reply_id: str) -> str | None:
        return self._replies.pop(reply_id, None)


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site
