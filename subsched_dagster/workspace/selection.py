"""Chooses the commands of the gate that a change needs."""

from collections.abc import Sequence

from subsched_dagster.config.verification import Step, Verification
from subsched_dagster.workspace.guards import covers
from subsched_dagster.workspace.repository import Repository


def steps_for(gate: Verification, repository: Repository, base: str, commit: str) -> tuple[Step, ...]:
    """Leave out the commands whose `paths` the change does not touch, unless that leaves none to vouch for it."""
    steps = gate.gate_steps
    if not any(step.paths for step in steps):
        return steps
    changed = repository.git("diff", "--name-only", "--no-renames", "-z", base, commit).split("\0")[:-1]

    def is_needed(step: Step) -> bool:
        return not step.paths or any(covers(pattern, path) for pattern in step.paths for path in changed)

    return tuple(filter(is_needed, steps)) or steps


def misplaced(gate: Verification, paths: Sequence[str]) -> list[str]:
    """Name each `paths` pattern and `directory` that has none of these files, which is most likely a slip."""
    found = []
    for step in (*gate.setup_steps, *gate.gate_steps):
        if step.directory and not any(path.startswith(f"{step.directory}/") for path in paths):
            found.append(f"`{step.run}` runs in {step.directory}, where git tracks no file")
        unmatched = (each for each in step.paths if not any(covers(each, path) for path in paths))
        found += [f"`{step.run}` runs for a change to {each}, which matches no file" for each in unmatched]
    return found
