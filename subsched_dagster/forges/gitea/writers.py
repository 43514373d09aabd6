"""Finds out who has write access on Gitea, which no single request tells.

The permission that Gitea reports leaves out what a team grants, and only an administrator may ask for another's.
Its list of assignees is open to all, but also has the teams that may only read.
"""

from functools import cached_property

from pydantic import BaseModel

from subsched_dagster.errors import FORGE, Outage
from subsched_dagster.forges.base import NotFound
from subsched_dagster.forges.gitea.client import Client
from subsched_dagster.forges.shared.api import User
from subsched_dagster.forges.shared.repo import Repo

_WRITING = ("write", "admin", "owner")
_REMEDY = "use the token of an owner of the organization, with the scope read:organization"


class _Permission(BaseModel):
    permission: str


class _Team(BaseModel):
    id: int
    permission: str
    units_map: dict[str, str] | None = None

    @property
    def writes(self) -> bool:
        return self.permission in ("admin", "owner") or (self.units_map or {}).get("repo.code") in _WRITING


class Writers:
    def __init__(self, client: Client, repo: Repo) -> None:
        self._client, self._repo = client, repo

    def has(self, login: str) -> bool:
        """Say whether a user may write. Raises a lasting `Outage` if the token cannot find out."""
        if self._is_administrator and self._permission(login) in _WRITING:
            return True
        if login not in self._assignees:
            return False
        if all(team.writes for team in self._teams) or login in self._team_writers[0]:
            return True
        if not self.can_tell_everyone:
            raise Outage(FORGE, f"Gitea does not tell the token whether {login} may write; {_REMEDY}", lasting=True)
        return False

    @property
    def can_tell_everyone(self) -> bool:
        return all(team.writes for team in self._teams) or (self._is_administrator and self._team_writers[1])

    def check(self) -> str | None:
        """Return a warning if there are users of whom the token cannot tell."""
        unclear = "a team may only read, and Gitea does not tell the token who is in it, so their issues would wait"
        return None if self.can_tell_everyone else f"{unclear}; {_REMEDY}"

    @property
    def _is_administrator(self) -> bool:
        return bool((self._repo.details.permissions or {}).get("admin"))

    def _permission(self, login: str) -> str | None:
        try:
            return self._client.get(f"{self._repo.path}/collaborators/{login}/permission", _Permission).permission
        except NotFound:
            return None

    @cached_property
    def _assignees(self) -> set[str]:
        return {user.login for user in self._client.get(f"{self._repo.path}/assignees", list[User])}

    @cached_property
    def _teams(self) -> list[_Team]:
        try:
            return self._client.get(f"{self._repo.path}/teams", list[_Team])
        except NotFound:  # the repository is a user's
            return []

    @cached_property
    def _team_writers(self) -> tuple[set[str], bool]:
        """The known members of the teams that may write, and whether those are all that a permission leaves out."""
        logins, complete = set[str](), True
        for team in (team for team in self._teams if team.writes):
            try:
                logins |= {user.login for user in self._client.pages(f"/teams/{team.id}/members", User)}
            except (NotFound, Outage) as error:
                if isinstance(error, Outage) and not error.lasting:
                    raise
                complete &= team.permission in _WRITING
        return logins, complete
