"""Check runs, their logs, and commit statuses. Callers hold the lock."""

import itertools
from dataclasses import dataclass
from datetime import datetime

from .messages import Refusal


@dataclass
class CheckRun:
    id: int
    sha: str
    name: str
    conclusion: str | None
    log: str
    created_at: datetime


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

    def resolve(self, ref):
        if sha := self.state.git.resolve(ref):
            return sha
        raise Refusal(422, f"No commit found for SHA: {ref}")

    def check(self, ref, name, conclusion, log):
        run = CheckRun(next(self._ids), self.resolve(ref), name, conclusion, log, self.state.tick())
        self._jobs[run.id] = run
        return run

    def runs(self, sha):
        return list({run.name: run for run in self._jobs.values() if run.sha == sha}.values())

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
