"""Reads a commit's CI as GitHub's merge box does, from its check runs, its workflow runs and its statuses."""

import glob
import re
from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from subsched_dagster.errors import Outage
from subsched_dagster.forges.base import CiCheck, NotFound
from subsched_dagster.forges.github.client import Client
from subsched_dagster.forges.github.rules import Rules
from subsched_dagster.forges.shared.api import Parsed
from subsched_dagster.forges.shared.ci import failure_log
from subsched_dagster.forges.shared.repo import Repo

_ACTIONS = "github-actions"


class _Output(BaseModel):
    title: str | None = None
    summary: str | None = None


class _App(BaseModel):
    slug: str | None = None


class _Suite(BaseModel):
    id: int


class _Run(BaseModel):
    """A check run, or a job of Actions, which is one too."""

    id: int
    name: str | None = None
    status: str | None = None
    conclusion: str | None = None
    output: _Output = _Output()
    app: _App | None = _App(slug=_ACTIONS)
    check_suite: _Suite | None = None


class _WorkflowRun(_Run):
    workflow_id: int
    event: str
    check_suite_id: int | None = None


class _Runs(BaseModel):
    check_runs: list[_Run]


class _Jobs(BaseModel):
    jobs: list[_Run]


class _WorkflowRuns(BaseModel):
    workflow_runs: list[_WorkflowRun]


class _Status(BaseModel):
    context: str
    state: str
    description: str | None = None


class _Statuses(BaseModel):
    """A commit's statuses. The reply's own `state` is left out, as it says `pending` where there are none."""

    sha: str
    statuses: list[_Status]


class GitHubCi:
    def __init__(self, client: Client, repo: Repo, rules: Rules) -> None:
        self._client, self._repo, self._rules = client, repo, rules

    def of(self, ref: str) -> list[CiCheck]:
        refused: dict[str, CiCheck] = {}
        runs = [run for page in self._pages(f"commits/{ref}/check-runs", _Runs, refused) for run in page.check_runs]
        statuses = self._pages(f"commits/{ref}/status", _Statuses, refused)
        sha = statuses[0].sha if statuses else ref
        listed = self._pages("actions/runs", _WorkflowRuns, {}, sha) if re.fullmatch(r"[0-9a-f]{40}", sha) else []
        workflows = sorted((each for page in listed for each in page.workflow_runs), key=lambda each: each.id)
        # A workflow that is started again for the same event, as by an edited title, replaces its earlier run.
        current = list({(each.workflow_id, each.event): each for each in workflows}.values())
        replaced = {each.check_suite_id for each in workflows} - {each.check_suite_id for each in current}
        for workflow in current if "check-runs" in refused else ():
            suite = _Suite(id=workflow.check_suite_id or workflow.id)
            pages = self._pages(f"actions/runs/{workflow.id}/jobs", _Jobs, {})
            runs += [job.model_copy(update={"check_suite": suite}) for page in pages for job in page.jobs]
        # A job that is run again stays in its suite. Two suites may each have a job of one name.
        latest = {(_suite(run), run.name): run for run in sorted(runs, key=lambda run: run.id)}
        runs = [run for run in latest.values() if _suite(run) not in replaced]
        reported = (_of_status(each) for page in statuses for each in page.statuses)
        return [*map(_of_run, runs), *_beyond_their_jobs(current, runs), *reported, *refused.values()]

    def required(self, branch: str) -> list[str]:
        return list(map(glob.escape, self._rules.required_checks(branch)))

    def log(self, check: CiCheck) -> str:
        return failure_log(self._client, self._repo, check, error_mark="##[error]")

    def _pages(self, path: str, shape: type[Parsed], refused: dict[str, CiCheck], sha: str = "") -> list[Parsed]:
        """Return one source of results. If the token may not read it, add that to `refused`."""
        try:
            return self._client.each_page(f"{self._repo.path}/{path}", shape, {"head_sha": sha} if sha else None)
        except (NotFound, Outage) as error:
            if isinstance(error, Outage) and not error.lasting:
                raise
            source = path.rpartition("/")[2]
            refused[source] = CiCheck(
                "commit statuses" if source == "status" else "check runs", "unreadable", str(error)
            )
            return []


def _suite(run: _Run) -> int:
    return run.check_suite.id if run.check_suite else 0


def _beyond_their_jobs(workflows: Sequence[_WorkflowRun], runs: Sequence[_Run]) -> Iterator[CiCheck]:
    """Yield each workflow that says more than its jobs: it awaits approval, cannot start, or has jobs yet to come."""
    for workflow in workflows:
        states = {_of_run(run).state for run in runs if _suite(run) == workflow.check_suite_id}
        check = _of_run(workflow.model_copy(update={"app": None}))
        if not states or (check.state not in states and check.state in ("pending", "needs_action")):
            yield check


def _of_run(run: _Run) -> CiCheck:
    name, detail = run.name or "a workflow", "\n".join(filter(None, [run.output.title, run.output.summary]))
    if run.conclusion in ("failure", "timed_out", "startup_failure"):
        job = run.id if run.app and run.app.slug == _ACTIONS else None
        return CiCheck(name, "failed", detail or ("" if run.conclusion == "failure" else run.conclusion), job)
    if run.conclusion in ("success", "neutral", "skipped"):
        return CiCheck(name, "passed", detail)
    if {run.conclusion, run.status} & {"action_required", "waiting"}:  # the second waits for a deployment's approval
        return CiCheck(name, "needs_action", detail)
    if run.conclusion or run.status == "completed":  # such as cancelled or stale: there is nothing to repair
        return CiCheck(name, "void", run.conclusion or "no conclusion")
    return CiCheck(name, "pending", detail)


def _of_status(status: _Status) -> CiCheck:
    name, detail = status.context, status.description or ""
    if status.state in ("failure", "error"):
        return CiCheck(name, "failed", detail)
    if status.state in ("pending", "success"):
        return CiCheck(name, "pending" if status.state == "pending" else "passed", detail)
    return CiCheck(name, "void", status.state)
