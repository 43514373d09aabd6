"""Downloads an image from the forge, and from no other host, within a limit."""

import time
from collections.abc import Callable, Mapping

import httpx

from subsched_dagster.errors import SubschedError
from subsched_dagster.forges.shared.api import TIMEOUT_SECONDS
from subsched_dagster.text import one_line

MAX_BYTES = 10 << 20
_MAX_REDIRECTS, _MAX_SECONDS = 4, 60
Access = Callable[[httpx.URL], Mapping[str, str] | None]
"""Returns the headers for an address, or None if that is not the forge's."""


def is_on(url: httpx.URL, site: str) -> bool:
    other = httpx.URL(site)
    return (url.scheme, url.host, url.port) == (other.scheme, other.host, other.port) and not url.userinfo


def download(link: str, access: Access) -> bytes:
    """Return what is at the address. Each redirect is judged anew, so neither it nor the token leaves the forge."""
    try:
        url = httpx.URL(link)
        with httpx.Client(timeout=TIMEOUT_SECONDS, headers={"Accept-Encoding": "identity"}) as http:
            for _ in range(_MAX_REDIRECTS):
                if (headers := access(url)) is None:
                    raise SubschedError("it is not on the forge's own hosts")
                with http.stream("GET", url, headers=headers) as response:
                    if not response.next_request:
                        return _content(response)
                    url = response.next_request.url
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise SubschedError(one_line(str(error)) or type(error).__name__) from None
    raise SubschedError("it redirects too often")


def _content(response: httpx.Response) -> bytes:
    if response.status_code != 200:
        raise SubschedError(f"the forge answered {response.status_code}")
    content, deadline = bytearray(), time.monotonic() + _MAX_SECONDS
    for block in response.iter_raw():
        content += block
        if len(content) > MAX_BYTES:
            raise SubschedError(f"it is larger than {MAX_BYTES >> 20} MiB")
        if time.monotonic() > deadline:
            raise SubschedError("it takes too long")
    return bytes(content)
