"""Reads a commit's CI from Gitea, where every result is a commit status, those of Actions too."""

from itertools import count
from urllib.parse import quote

from pydantic import BaseModel

from subsched_dagster.forges.base import CiCheck, NotFound
from subsched_dagster.forges.gitea.client import PAGE_SIZE, Client
from subsched_dagster.forges.shared.ci import failure_log
from subsched_dagster.forges.shared.repo import Repo

_FAILED = ("failure", "error")
_CANCELLED = "Has been cancelled"  # the description of such a job, which Gitea reports as a failure


class _Status(BaseModel):
    context: str
    status: str
    description: str | None = None
    target_url: str | None = None


class _Statuses(BaseModel):
    sha: str
    statuses: list[_Status] | None = None


class _Run(BaseModel):
    id: int


class _Runs(BaseModel):
    workflow_runs: list[_Run] | None = None


class _Job(BaseModel):
    id: int
    html_url: str


class _Jobs(BaseModel):
    jobs: list[_Job] | None = None


class _Branch(BaseModel):
    enable_status_check: bool = False
    status_check_contexts: list[str] | None = None


class GiteaCi:
    def __init__(self, client: Client, repo: Repo) -> None:
        self._client, self._repo = client, repo

    def of(self, ref: str) -> list[CiCheck]:
        path, statuses = f"{self._repo.path}/commits/{quote(ref, safe='')}/status", dict[str, _Status]()
        for number in count(1):
            page = self._client.get(path, _Statuses, {"page": number, "limit": PAGE_SIZE})
            if not (new := {each.context: each for each in page.statuses or () if each.context not in statuses}):
                break
            statuses |= new
            commit = page.sha
        pages = [_job_page(each.target_url) for each in statuses.values() if each.status in _FAILED]
        jobs = self._failed_jobs(commit) if any(pages) else {}
        return [_check(each, jobs.get(_job_page(each.target_url))) for each in statuses.values()]

    def required(self, branch: str) -> list[str]:
        try:
            found = self._client.get(f"{self._repo.path}/branches/{quote(branch)}", _Branch)
        except NotFound:
            return []
        patterns = found.status_check_contexts or [] if found.enable_status_check else []
        return [pattern for pattern in patterns if "{" not in pattern]  # Python's globs have no such choice

    def log(self, check: CiCheck) -> str:
        return failure_log(self._client, self._repo, check, error_mark="Failure - Main")

    def _failed_jobs(self, commit: str) -> dict[str, int]:
        """Return the id of each failed job of a commit, by its page, which is all that its status says of it."""
        runs, jobs = f"{self._repo.path}/actions/runs", dict[str, int]()
        try:
            for run in self._client.get(runs, _Runs, {"head_sha": commit, "limit": PAGE_SIZE}).workflow_runs or ():
                found = self._client.get(f"{runs}/{run.id}/jobs", _Jobs, {"status": "failure", "limit": PAGE_SIZE})
                jobs |= {_job_page(job.html_url): job.id for job in found.jobs or ()}
        except NotFound:  # Forgejo, and Gitea before 1.25, do not list them
            return {}
        return jobs


def _job_page(url: str | None) -> str:
    """Return the end of the address of a job of Actions, such as `3/jobs/0`. For any other address it is empty."""
    return (url or "").partition("/actions/runs/")[2]


def _check(status: _Status, job: int | None) -> CiCheck:
    detail = status.description or ""
    if detail == _CANCELLED or status.status == "warning":  # which blocks a merge too
        return CiCheck(status.context, "void", "cancelled" if detail == _CANCELLED else status.status)
    if status.status in _FAILED:
        return CiCheck(status.context, "failed", detail, job)
    return CiCheck(status.context, "pending" if status.status == "pending" else "passed", detail)
