"""Cuts a failed job's log down to the part that shows the failure."""

from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import CiCheck, NotFound
from subsched_dagster.forges.shared.api import Api
from subsched_dagster.forges.shared.repo import Repo
from subsched_dagster.text import printable, tail

LOG_TAIL = 6000


def failure_log(api: Api, repo: Repo, check: CiCheck, error_mark: str) -> str:
    """Return a check's detail, and its job's log up to the last line with `error_mark`. The rest is clean-up."""
    try:
        text = api.text(f"{repo.path}/actions/jobs/{check.job}/logs") if check.job else ""
    except (NotFound, Outage) as error:
        if isinstance(error, Outage) and not error.lasting:
            raise
        text = f"(Its log cannot be read: {error})"
    end = text.find("\n", mark) if (mark := text.rfind(error_mark)) >= 0 else -1
    return tail(printable(f"{check.detail}\n{text[:end] if end >= 0 else text}").strip(), LOG_TAIL)
