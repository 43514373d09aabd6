"""Reads a commit's CI from GitHub, which keeps check runs and statuses apart."""

from pydantic import BaseModel

from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import CiCheck, NotFound
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.github.repo import GitHubRepo
from subsched_dagster.text import printable, tail

LOG_TAIL = 6000


class _Output(BaseModel):
    title: str | None = None
    summary: str | None = None


class _App(BaseModel):
    slug: str | None = None


class _Run(BaseModel):
    id: int
    name: str
    conclusion: str | None = None
    output: _Output = _Output()
    app: _App | None = None


class _Runs(BaseModel):
    check_runs: list[_Run]


class _Status(BaseModel):
    context: str
    state: str
    description: str | None = None


class _Statuses(BaseModel):
    """A commit's statuses. The reply's own `state` is left out, as it says `pending` where there are none."""

    statuses: list[_Status]


class GitHubCi:
    def __init__(self, client: Client, repo: GitHubRepo) -> None:
        self._client, self._repo = client, repo

    def of(self, ref: str) -> list[CiCheck]:
        path = f"{self._repo.path}/commits/{ref}"
        runs = [run for page in self._client.each_page(f"{path}/check-runs", _Runs) for run in page.check_runs]
        statuses = [each for page in self._client.each_page(f"{path}/status", _Statuses) for each in page.statuses]
        return [*map(_of_run, runs), *map(_of_status, statuses)]

    def log(self, check: CiCheck) -> str:
        try:
            text = self._client.text(f"{self._repo.path}/actions/jobs/{check.job}/logs") if check.job else ""
        except (NotFound, Outage) as error:
            if isinstance(error, Outage) and not error.lasting:
                raise
            text = f"(Its log cannot be read: {error})"
        # A job's log ends with its clean-up; the failure is at the last error mark.
        end = text.find("\n", mark) if (mark := text.rfind("##[error]")) >= 0 else -1
        return tail(printable(f"{check.detail}\n{text[:end] if end >= 0 else text}").strip(), LOG_TAIL)


def _of_run(run: _Run) -> CiCheck:
    detail = "\n".join(filter(None, [run.output.title, run.output.summary]))
    job = run.id if run.app and run.app.slug == "github-actions" else None
    if run.conclusion in ("failure", "timed_out", "startup_failure"):
        return CiCheck(run.name, "failed", detail, job)
    if run.conclusion in ("success", "neutral", "skipped"):
        return CiCheck(run.name, "passed", detail)
    return CiCheck(run.name, "void" if run.conclusion else "pending", detail)  # such as cancelled: nothing to repair


def _of_status(status: _Status) -> CiCheck:
    failed = status.state in ("failure", "error")
    return CiCheck(
        status.context,
        "pending" if status.state == "pending" else "failed" if failed else "passed",
        status.description or "",
    )
