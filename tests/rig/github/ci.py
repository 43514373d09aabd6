"""Check suites and their runs, the runs' logs, and commit statuses. Callers hold the lock."""

import itertools
from dataclasses import dataclass, field
from datetime import datetime

from .messages import Refusal

ACTIONS, PASSING = "github-actions", ("success", "neutral", "skipped")


@dataclass
class CheckRun:
    id: int
    sha: str
    name: str
    conclusion: str | None
    log: str
    created_at: datetime
    suite: "Suite"
    status: str


@dataclass
class Suite:
    """One app's checks of a commit. For Actions, it is one run of a workflow."""

    id: int
    sha: str
    app: str
    workflow: str
    event: str
    outcome: tuple[str, str | None] | None
    """Its status and conclusion, where they do not follow from its runs."""
    runs: dict[str, CheckRun] = field(default_factory=dict, repr=False)

    @property
    def status(self):
        is_over = self.runs and all(run.conclusion for run in self.runs.values())
        going = min((run.status for run in self.runs.values() if not run.conclusion), default="queued")
        return self.outcome[0] if self.outcome else "completed" if is_over else going

    @property
    def conclusion(self):
        if self.outcome or self.status != "completed":
            return self.outcome and self.outcome[1]
        return next((run.conclusion for run in self.runs.values() if run.conclusion not in PASSING), "success")


@dataclass
class Status:
    id: int
    sha: str
    context: str
    state: str
    description: str
    created_at: datetime


class Ci:
    def __init__(self, state):
        self.state = state
        self._ids = itertools.count(5_000_001)
        self._jobs = {}  # a replaced run keeps its log
        self._statuses = []
        self._suites = []

    def resolve(self, ref):
        if sha := self.state.git.resolve(ref):
            return sha
        raise Refusal(422, f"No commit found for SHA: {ref}")

    def start(self, ref, workflow="CI", event="pull_request", outcome=None, app=ACTIONS):
        self._suites.append(suite := Suite(next(self._ids), self.resolve(ref), app, workflow, event, outcome))
        return suite

    def suites(self, sha):
        return [suite for suite in self._suites if suite.sha == sha]

    def check(self, ref, name, conclusion, log, suite=None, status=None):
        """A run replaces the one of its name in its own suite, and no other."""
        suite = suite or next(iter(self.suites(self.resolve(ref))), None) or self.start(ref)
        status = status or ("completed" if conclusion else "in_progress")
        run = CheckRun(next(self._ids), suite.sha, name, conclusion, log, self.state.tick(), suite, status)
        self._jobs[run.id] = suite.runs[name] = run
        return run

    def runs(self, sha):
        return [run for suite in reversed(self.suites(sha)) for run in suite.runs.values()]

    def workflow_runs(self, sha=None):
        return [suite for suite in reversed(self._suites) if suite.app == ACTIONS and sha in (None, suite.sha)]

    def job(self, job_id):
        if job_id not in self._jobs:
            raise Refusal(404, "Not Found")
        return self._jobs[job_id]

    def report(self, ref, context, state, description):
        status = Status(next(self._ids), self.resolve(ref), context, state, description, self.state.tick())
        self._statuses.append(status)

    def statuses(self, sha):
        return list({status.context: status for status in self._statuses if status.sha == sha}.values())

    def combined(self, sha):
        states = {status.state for status in self.statuses(sha)}
        if states & {"error", "failure"}:
            return "failure"
        return "success" if states == {"success"} else "pending"
