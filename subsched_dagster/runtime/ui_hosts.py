"""The host names at which the UI answers. Any other could be a name that a foreign site has pointed at this machine."""

import os
import re
from ipaddress import ip_address

from subsched_dagster.errors import InvalidInput

HOSTS_VARIABLE = "SUBSCHED_UI_HOSTS"
_AUTHORITY = re.compile(r"(?P<name>[a-z0-9_.-]+|\[[0-9a-f:.]+\])(:(?P<port>[0-9]{1,5}))?")


def listed_hosts() -> frozenset[str]:
    """Return the names that the operator has listed. People paste addresses, so a scheme and a port are dropped."""
    names = set()
    for entry in os.environ.get(HOSTS_VARIABLE, "").replace(",", " ").split():
        if not (found := split_host(re.sub("(?i)^https?://", "", entry).removesuffix("/"))):
            raise InvalidInput(
                f"{HOSTS_VARIABLE}: {entry!r} is not a host name; expected whole names with commas between them, "
                "such as subsched.example.com,10.0.0.5,[fd00::5]"
            )
        names.add(found[0])
    return frozenset(names)


def split_host(text: str) -> tuple[str, int | None] | None:
    """Return the name and the port in `NAME[:PORT]`, or none if the text is anything else."""
    if not (found := _AUTHORITY.fullmatch(text.lower())):
        return None
    return found["name"], int(found["port"]) if found["port"] else None


def is_address(name: str) -> bool:
    try:
        return bool(ip_address(name.strip("[]")))
    except ValueError:
        return False


def is_loopback(name: str) -> bool:
    return ip_address(name.strip("[]")).is_loopback if is_address(name) else name == "localhost"
