"""Downloads an image that was attached to an issue or a comment on GitHub."""

import html
import re
from collections.abc import Mapping

import httpx

from subsched_dagster.errors import SubschedError
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.github.kind import site_of
from subsched_dagster.forges.shared.pictures import download, is_on
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.lifecycle.task import Task

_STORAGE = re.compile(
    r"((private-)?user-images|raw|objects)\.githubusercontent\.com"
    r"|github-production-user-asset-6210df\.s3\.amazonaws\.com"
)
_ATTACHED = re.compile(r"/(user-attachments/assets|storage/user/\d+/files|[\w.-]+/[\w.-]+/assets/\d+)/(?P<id>[\w-]+)")


def picture(client: Client, repo: Repo, link: str, task: Task) -> bytes:
    site = site_of(client.api_url)

    def access(url: httpx.URL) -> Mapping[str, str] | None:
        if is_on(url, site):  # the token opens attachments, and no other repository's files
            return {"Authorization": f"token {client.token}"} if _ATTACHED.fullmatch(url.path) else {}
        own = httpx.URL(site).host
        is_storage = _STORAGE.fullmatch(url.host) if own == "github.com" else url.host == f"media.{own}"
        return {} if is_storage and url.scheme == "https" and not url.port else None

    try:
        return download(link, access)
    except SubschedError:
        if (
            link.startswith(site)
            and (attached := _ATTACHED.search(link))
            and (signed := _signed(client, repo, task, attached["id"]))
        ):
            return download(signed, access)
        raise


def _signed(client: Client, repo: Repo, task: Task, attachment: str) -> str | None:
    """Return the short-lived address that the rendered text has. Only that serves a private image to most tokens."""
    paths = [f"issues/{task.key}", f"issues/{task.key}/comments"]
    paths += [f"{kind}/{task.pr.number}/comments" for kind in ("issues", "pulls")] if task.pr else []
    for path in paths:
        text = client.text(f"{repo.path}/{path}?per_page=100", "application/vnd.github.html+json")
        if found := re.search(rf'https?://[^"\s\\]+{attachment}[^"\s\\]*\?jwt=[\w.-]+', text):
            return html.unescape(found[0])
    return None
