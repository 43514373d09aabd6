"""Reads a commit's CI from GitHub, which keeps check runs and statuses apart."""

from pydantic import BaseModel

from subsched_dagster.forges.base import CiCheck
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.shared.ci import failure_log
from subsched_dagster.forges.shared.repo import Repo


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
    def __init__(self, client: Client, repo: Repo) -> None:
        self._client, self._repo = client, repo

    def of(self, ref: str) -> list[CiCheck]:
        path = f"{self._repo.path}/commits/{ref}"
        runs = [run for page in self._client.each_page(f"{path}/check-runs", _Runs) for run in page.check_runs]
        statuses = [each for page in self._client.each_page(f"{path}/status", _Statuses) for each in page.statuses]
        return [*map(_of_run, runs), *map(_of_status, statuses)]

    def log(self, check: CiCheck) -> str:
        return failure_log(self._client, self._repo, check, error_mark="##[error]")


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
