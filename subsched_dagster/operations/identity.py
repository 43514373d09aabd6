"""Reads from the operator's git config who makes the commits, and how they are signed."""

import os
from pathlib import Path

from subsched_dagster.scheduling.checkout import Identity
from subsched_dagster.workspace.git import Git

_KEYS = r"^(user\.(name|email|signingkey)|commit\.gpgsign|format\.signoff|gpg\..*)$"
_FALSE = ("false", "no", "off", "0", "")


def identity_in(checkout: Path) -> Identity:
    entries = Git(checkout, as_operator=True).attempt("config", "--null", "--get-regexp", _KEYS).stdout.split("\0")
    # A key without a value is true.
    config = {key: value.strip() if has else "true" for key, has, value in (each.partition("\n") for each in entries)}
    signing = {key: value for key, value in config.items() if key.startswith("gpg.") or key == "user.signingkey"}
    if (
        (key := signing.get("user.signingkey"))
        and signing.get("gpg.format") == "ssh"
        and os.path.isfile(checkout / key)
    ):
        signing["user.signingkey"] = str(checkout / key)  # git finds a relative one from the checkout
    return Identity(
        name=config.get("user.name") or Identity().name,
        email=config.get("user.email") or Identity().email,
        signs_off=config.get("format.signoff", "").lower() not in _FALSE,
        signing=signing if config.get("commit.gpgsign", "").lower() not in _FALSE else None,
    )
