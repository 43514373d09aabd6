"""Measures a competition's candidate: the gate for all, and tests, lint or likeness as its strategy asks."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from subsched_dagster.forges.base import Base
from subsched_dagster.lifecycle.contest import Candidate, Contest, voted
from subsched_dagster.stages.context import Context
from subsched_dagster.stages.gate.bench import Bench, Trial
from subsched_dagster.stages.gate.checkouts import clean_bench, is_fixing_base, setup_outage, unless_killed
from subsched_dagster.workspace import diffs, files
from subsched_dagster.workspace.guards import covers
from subsched_dagster.workspace.repository import Repository

MAX_REPORT_BYTES = 32 << 20
_LOWEST = -1e9
_LINT_OUTPUT = 4 << 20
_LOCATION = re.compile(r"\S\.\w+[:(]\d+|^\s+\d+:\d+\s")  # most linters; ESLint's default, under its file's name
_CANNOT_RUN = (None, 126, 127)


def measured(context: Context, candidate: Candidate, contest: Contest) -> Candidate:
    assert candidate.head
    settings, base = context.project.settings, Base(contest.base_name, contest.base)
    with clean_bench(context, candidate.head, base) as bench:
        if _failed_setup(bench) and (failed := _failed_setup(bench)):  # a registry's hiccup must not decide
            return _without_setup(context, candidate, base, failed)
        before = _reports(bench) if contest.strategy == "test_pass_rate" else {}
        # Unlike the gate, it goes on past a failure, to see how far off the candidate is.
        trials = unless_killed([bench.attempt(line, kept=_LINT_OUTPUT) for line in settings.verification.commands])
        passed = sum(trial.ended.ok for trial in trials)
        candidate = candidate.but(
            passes_gate=passed == len(trials), verdict=f"{passed} of {len(trials)} gate commands pass"
        )
        if contest.strategy == "lint_score":
            linter = settings.competition.lint_command
            return _by_violations(candidate, [bench.attempt(linter, kept=_LINT_OUTPUT)] if linter else trials)
        if contest.strategy != "test_pass_rate":
            return candidate
        # A report that the candidate committed, and that the gate did not write, counts for nothing.
        written = [path for path, stamp in _reports(bench).items() if before.get(path) != stamp]
        cases = [passes for path in written for passes in _cases(bench.checkout, path)]
    if not cases:
        return candidate.but(score=passed / len(trials))
    return candidate.but(
        score=sum(cases) / len(cases), reported=True, verdict=f"{sum(cases)} of {len(cases)} tests pass"
    )


def votes(repository: Repository, contest: Contest) -> list[Candidate]:
    heads = {each.slot: each.head for each in contest.successes if each.head}
    lines = {slot: _changed_lines(repository, contest.base, head) for slot, head in heads.items()}
    return voted(contest.successes, {slot: repository.tree(head) for slot, head in heads.items()}, lines)


def _failed_setup(bench: Bench) -> Trial | None:
    return next((trial for trial in bench.set_up() if not trial.ended.ok), None)


def _without_setup(context: Context, candidate: Candidate, base: Base, failed: Trial) -> Candidate:
    with clean_bench(context, base.commit, base) as control:
        if (on_base := _failed_setup(control)) and not is_fixing_base(context) and not context.claim.must_stop():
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


def _reports(bench: Bench) -> dict[str, int]:
    found = {}
    for folder, folders, names in os.walk(bench.checkout):  # follows no link
        folders[:] = [name for name in folders if name not in (".git", ".venv", "node_modules")]
        for path in (Path(folder, name) for name in names):
            relative = path.relative_to(bench.checkout).as_posix()
            if covers(bench.settings.competition.junit_report, relative):
                found[relative] = path.lstat().st_mtime_ns
    return found


def _cases(checkout: Path, report: str) -> list[bool]:
    """Whether each test passed. A skipped one has not, or skipping would win."""
    try:
        cases = ElementTree.fromstring(files.read_text(checkout, report, MAX_REPORT_BYTES) or "").iter("testcase")
    except ElementTree.ParseError:
        return []
    return [not any(child.tag in ("failure", "error", "skipped") for child in case) for case in cases]
