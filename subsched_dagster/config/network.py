"""The parts of `isolation` that describe a company's network: private hosts, registries and an upstream proxy."""

import re
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, model_validator

from subsched_dagster.config.faults import Misfit
from subsched_dagster.config.fields import HOST_NAME, AbsolutePath, Section, matching

_NAME = HOST_NAME.removeprefix(r"\.?")
_PORT = r":(?:[1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])"
_Username = Annotated[str, matching(r"[!-9;-~]{1,200}", "a user's name, with no space or colon")]

PrivateHost = Annotated[
    str,
    AfterValidator(str.lower),
    matching(f"{_NAME}({_PORT})?", "one host's name, with its port unless that is 443, such as git.example.com:3000"),
]


def _without_a_password(url: str) -> str:
    if re.search("://[^/]*@", url):
        raise ValueError("a password does not belong in this file; use username and password_file")
    return url


class Registry(Section):
    """A package registry that needs a password. Only the proxy gets that, and adds it to the setup's downloads."""

    url: Annotated[
        str,
        AfterValidator(_without_a_password),
        matching(
            rf"https?://{_NAME}({_PORT})?(/[\w.@~%-]+)*/?", "an address, such as https://packages.example.com/npm/"
        ),
    ]
    """The password goes with each download from beneath this address."""
    username: _Username | None = None
    """Without one, the password is sent as a bearer token."""
    password_file: AbsolutePath
    """Holds the password or token, outside the repository."""

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or (443 if self.url.startswith("https") else 80)


class UpstreamProxy(Section):
    url: Annotated[str, AfterValidator(_without_a_password), matching(rf"http://[\w.-]+{_PORT}/?", "http://HOST:PORT")]
    username: _Username | None = None
    password_file: AbsolutePath | None = None
    """Holds that user's password, outside the repository."""

    @model_validator(mode="before")
    @classmethod
    def _may_be_only_its_url(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _login_is_whole(self) -> Self:
        if bool(self.username) != bool(self.password_file):
            raise Misfit([], "username and password_file go together")
        return self


def host_and_port(private_host: str) -> tuple[str, int]:
    name, _, port = private_host.partition(":")
    return name, int(port or 443)
