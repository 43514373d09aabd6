"""Measures a competition's candidate: the gate for all, and tests, lint or likeness as its strategy asks."""

import re
from collections.abc import Sequence
from contextlib import suppress

from subsched_dagster.config.verification import Step
from subsched_dagster.evidence.reports import BadReport, Paths, read_report
from subsched_dagster.evidence.runs import Outcome
from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle.contest import Candidate, Contest, voted
from subsched_dagster.stages.branches.contents import fetch_for_work
from subsched_dagster.stages.context import Context
from subsched_dagster.stages.gate.bench import Trial
from subsched_dagster.stages.gate.checkouts import is_fixing_base, setup_outage, task_evidence, task_lab
from subsched_dagster.stages.gate.lab import GateRun, Lab
from subsched_dagster.workspace import diffs
from subsched_dagster.workspace.repository import Repository

_LOWEST = -1e9
_LINT_OUTPUT = 4 << 20
_LOCATION = re.compile(r"\S\.\w+[:(]\d+|^\s+\d+:\d+\s")  # most linters; ESLint's default, under its file's name
_CANNOT_RUN = (None, 126, 127)


def measured(context: Context, candidate: Candidate, contest: Contest) -> Candidate:
    head = candidate.head
    assert head
    settings, base = context.project.settings, Base(contest.base_name, contest.base)
    fetch_for_work(context, base.commit, head)
    with task_lab(context, base) as lab:
        if lab.failed_setup(head) and (failed := lab.failed_setup(head)):  # twice, for a hiccup
            return _without_setup(context, lab, candidate, base, failed)
        # Unlike the task's gate, it goes on past a failure, to see how far off the candidate is.
        globs = [settings.competition.junit_report] if contest.strategy == "test_pass_rate" else []
        gated = lab.gate(head, past_failures=True, kept=_LINT_OUTPUT, also=globs)
        trials = [trial for trial in gated.trials if not trial.is_setup]
        passed = sum(trial.ok for trial in trials)
        candidate = candidate.but(
            passes_gate=not gated.failure, verdict=f"{passed} of {len(trials)} gate commands pass"
        )
        if contest.strategy == "lint_score":
            line, bench = settings.competition.lint_command, lab.bench(head)
            linter = Step(run=line) if line else None
            candidate = _by_violations(candidate, [bench.attempt(linter, kept=_LINT_OUTPUT)] if linter else trials)
        elif contest.strategy == "test_pass_rate" and (cases := _outcomes(gated)):
            # A skipped test has not passed, or skipping would win.
            words = f"{cases.count('passed')} of {len(cases)} tests pass"
            candidate = candidate.but(score=cases.count("passed") / len(cases), reported=True, verdict=words)
        elif contest.strategy == "test_pass_rate":
            candidate = candidate.but(score=passed / max(len(trials), 1))
        return candidate.but(evidence=task_evidence(context, lab, base, head, gated))


def _outcomes(gated: GateRun) -> list[Outcome]:
    """Return how the tests ended, by `competition.junit_report`, or else by the gate's own reports."""
    found: list[Outcome] = []
    for content in gated.written.values():
        with suppress(BadReport):
            found += [outcome for _, outcome in read_report(content, Paths(()))]
    return found or list(gated.run.results.values())


def votes(repository: Repository, contest: Contest) -> list[Candidate]:
    heads = {each.slot: each.head for each in contest.successes if each.head}
    lines = {slot: _changed_lines(repository, contest.base, head) for slot, head in heads.items()}
    return voted(contest.successes, {slot: repository.tree(head) for slot, head in heads.items()}, lines)


def _without_setup(context: Context, lab: Lab, candidate: Candidate, base: Base, failed: Trial) -> Candidate:
    if (on_base := lab.failed_setup(base.commit)) and not is_fixing_base(context) and not context.claim.must_stop():
        raise setup_outage(on_base, base)
    return candidate.but(passes_gate=False, score=_LOWEST, verdict=f"fails the gate: {failed}")


def _changed_lines(repository: Repository, base: str, head: str) -> frozenset[str]:
    lines, file = set(diffs.summarize(repository.git, "diff", f"{base}...{head}").undiffed), ""
    for line in diffs.start_of_diff(repository.git, base, head, "--unified=0", "--no-renames").split("\n"):
        if line.startswith("diff --git "):
            file = line
        elif line and not line.startswith(
            ("index ", "@@ ", "--- ", "+++ ", "new file mode", "deleted file", "Binary files")
        ):
            lines.add(f"{file}\0{line.rstrip()}")
    return frozenset(lines)


def _by_violations(candidate: Candidate, trials: Sequence[Trial]) -> Candidate:
    if broken := [trial for trial in trials if trial.ended.code in _CANNOT_RUN]:
        return candidate.but(verdict=str(broken[0]))
    count = 0
    for trial in trials:
        lines = [line for line in trial.output.splitlines() if line.strip()]
        count += sum(bool(_LOCATION.search(line)) for line in lines) or (0 if trial.ended.ok else len(lines) or 1)
    return candidate.but(score=-count, verdict=f"{count} lint violations")
