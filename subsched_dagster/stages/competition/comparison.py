"""Sets a competition's candidates side by side, for the person who chooses or checks."""

from itertools import zip_longest

from subsched_dagster.lifecycle.contest import Candidate, Contest
from subsched_dagster.lifecycle.task import Task
from subsched_dagster.project import Project
from subsched_dagster.stages.context import Facts, Table, Verbatim
from subsched_dagster.stages.gate.guards import known_secrets
from subsched_dagster.text import head, one_line
from subsched_dagster.workspace.diffs import start_of_diff
from subsched_dagster.workspace.guards import without_credentials

MAX_DIFF, SIDE_BY_SIDE_LINES = 50_000, 60


def summary_of(candidate: Candidate, contest: Contest) -> dict[str, str]:
    return {
        "result": f"won: {contest.why}" if contest.winner == candidate.slot else candidate.state,
        "agent": candidate.agent or "",
        "gate": {True: "passes", False: "fails", None: ""}[candidate.passes_gate],
        "verdict": candidate.evidence.verdict if candidate.evidence else "",
        "tests": candidate.evidence.reason if candidate.evidence and candidate.evidence.verdict != "unknown" else "",
        "score": candidate.verdict,
        "summary": one_line(candidate.outcome.summary, 500) if candidate.outcome else "",
    }


def diffs_of(project: Project, task: Task) -> dict[int, str]:
    assert task.contest
    secrets, base = known_secrets(project, task), task.contest.base
    return {
        each.slot: head(without_credentials(start_of_diff(project.repository.git, base, each.head), secrets), MAX_DIFF)
        for each in task.contest.candidates
        if each.head
    }


def comparison(project: Project, task: Task) -> Facts:
    assert task.contest
    summaries = {f"slot {each.slot}": summary_of(each, task.contest) for each in task.contest.candidates}
    scores = [{"about": row} | {slot: each[row] for slot, each in summaries.items()} for row in summaries["slot 1"]]
    diffs = {f"slot {slot}": diff for slot, diff in diffs_of(project, task).items()}
    columns = (
        [line for line in diff.splitlines() if not line.startswith(("diff ", "index ", "--- ", "new file "))]
        for diff in diffs.values()
    )
    lines = list(zip_longest(*columns, fillvalue=""))[:SIDE_BY_SIDE_LINES]
    return {
        "strategy": task.contest.strategy,
        "scores": Table(scores),
        "diffs": Table([dict(zip(diffs, line, strict=True)) for line in lines]) if lines else None,
        **{f"diff of {slot}": Verbatim(diff) for slot, diff in diffs.items()},
    }
