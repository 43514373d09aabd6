"""The `notifications` section of `subsched.yaml`."""

import os
import re
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, SecretStr, model_validator

from subsched_dagster.config.faults import Misfit
from subsched_dagster.config.fields import Positive, Section, listed, matching

URLS_VARIABLE = "SUBSCHED_NOTIFY_URLS"
UiUrl = Annotated[
    str,
    matching(r"https?://[^\s@?#/]+(/[^\s?#]*)?", "a URL without credentials, such as http://127.0.0.1:3000"),
    AfterValidator(lambda url: url.rstrip("/")),
]


def _has_a_scheme(url: SecretStr) -> SecretStr:
    if not re.match(r"\w+://", url.get_secret_value()):
        raise ValueError(f"expected an Apprise URL, such as ntfys://TOPIC; or leave it out, and set {URLS_VARIABLE}")
    return url


class Notifications(Section):
    enabled: bool = False
    """Tell of a needed human, an opened pull request, a dead login, a red base and the morning report."""
    urls: Annotated[tuple[Annotated[SecretStr, AfterValidator(_has_a_scheme)], ...], BeforeValidator(listed)] = ()
    """Apprise URLs. They are secrets, so in a committed file prefer the variable SUBSCHED_NOTIFY_URLS."""
    max_delivery_attempts: Positive = 5
    """Tries for one message at one URL."""
    ui_url: UiUrl = "http://127.0.0.1:3000"
    """The UI's address, for the links."""

    @model_validator(mode="after")
    def _urls_are_used(self) -> Self:
        if self.urls and "enabled" not in self.model_fields_set:
            raise Misfit(["urls"], "would be ignored; add enabled: true")
        return self

    @property
    def destinations(self) -> list[str]:
        typed = (url.get_secret_value() for url in self.urls)
        return list(dict.fromkeys([*typed, *os.environ.get(URLS_VARIABLE, "").split()]))
