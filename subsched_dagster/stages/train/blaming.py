"""Finds which change a culprit clashes with: one in its batch, or one that the base has got since it was gated."""

from collections.abc import Sequence
from typing import NamedTuple

from subsched_dagster.project import Project
from subsched_dagster.scheduling.merging_state import Clash
from subsched_dagster.stages.gate.guards import secret_blanker
from subsched_dagster.stages.train.bisecting import Culprit, narrowed
from subsched_dagster.stages.train.combining import Car, Combiner
from subsched_dagster.stages.train.gating import Gates
from subsched_dagster.text import one_line
from subsched_dagster.workspace import history

MAX_COMMITS, MAX_NAMED = 64, 8


class Blame(NamedTuple):
    clash: Clash
    output: str


class _Suspect(NamedTuple):
    name: str
    before: str
    after: str


def blame(project: Project, combiner: Combiner, gates: Gates, culprit: Culprit[Car], spare: int) -> Blame:
    """Name the culprit's partner, in at most `spare` gates. Where those do not suffice, name each that it may be."""
    car, limit = culprit.change, gates.count + spare
    failure = gates.failure_of([*culprit.ahead, car])
    assert failure

    def fails_after(suspect: _Suspect) -> bool | None:
        try:
            commit = combiner.add(suspect.after, car)
        except history.Conflict:
            return None
        if gates.count >= limit and not gates.is_known(commit):
            return None
        return gates.failure(commit, f"{car.task.name} on top of {suspect.name}") is not None

    tips = combiner.tips(culprit.ahead)
    suspects = _since_its_gate(project, car, combiner.base.commit)
    suspects += [
        _Suspect(_title(each.task.name, each.task.spec.title), before, after)
        for each, before, after in zip(culprit.ahead, tips, tips[1:], strict=False)
        if each.task.key not in car.task.stack
    ]
    found = narrowed(suspects, fails_after)
    blank, said = secret_blanker(project), f"{failure}\n{failure.output}"
    names = [each.name for each in _likeliest(project, found, said)[-MAX_NAMED:]]
    partner = " or ".join(names) or f"{combiner.base.name} as it is"
    return Blame(Clash(key=car.task.key, partner=blank(partner), failure=blank(str(failure))), blank(failure.output))


def _since_its_gate(project: Project, car: Car, tip: str) -> list[_Suspect]:
    """Return what the base has got since the car left it, the oldest first."""
    repository = project.repository
    if not (fork := repository.fork_point(tip, car.head)):
        return []
    with project.store.read() as ledger:
        tasks = ledger.tasks(project.name).values()
    landed = {task.pr.merge_commit if task.pr else task.commits.verified: task for task in tasks if task.complete}
    log = repository.git("log", "--first-parent", f"-{MAX_COMMITS}", "--format=%H %s", tip, f"^{fork}")
    suspects, before = [], fork
    if car.head != car.task.commits.verified:
        suspects.append(_Suspect("a commit of its own that was not gated", fork, fork))
    for line in reversed(log.split("\n") if log else []):
        commit, _, subject = line.partition(" ")
        task = landed.get(commit)
        suspects.append(
            _Suspect(_title(task.name, task.spec.title) if task else _title(commit[:8], subject), before, commit)
        )
        before = commit
    return suspects


def _likeliest(project: Project, suspects: Sequence[_Suspect], output: str) -> Sequence[_Suspect]:
    """Keep the suspects that have changed a file which the failure names, if any has."""
    changed = project.repository.changed_files
    named = [each for each in suspects if any(path in output for path in changed(each.before, each.after))]
    return named or suspects


def _title(name: str, title: str) -> str:
    return name if title == name else f"{name} ({one_line(title, 80)})"
